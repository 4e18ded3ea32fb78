"""Run Slurm's commands, and split what they print into fields that no job can forge."""

import re
import secrets
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import PurePath

from ...core.errors import SchedulerError
from ...core.scheduler_settings import SchedulerPolicy
from ...core.text import printable
from ...core.values import show_duration

# A login profile may set these, and each would hide nodes or jobs, or change what a command does.
_UNSET = (
    "SLURM_CLUSTERS",
    "SINFO_PARTITION",
    *(f"SQUEUE_{name}" for name in ("ACCOUNT", "ARRAY", "LICENSES", "NAMES", "PARTITION", "QOS", "STATES", "USERS")),
    *(f"SCANCEL_{name}" for name in ("ACCOUNT", "BATCH", "FULL", "INTERACTIVE", "NAME", "PARTITION", "QOS")),
    *(f"SCANCEL_{name}" for name in ("HURRY", "STATE", "USER", "WCKEY")),
)
_NO_VALUE = frozenset({"(null)", "N/A"})
_MAX_TEXT = 400


class Commands:
    def __init__(self, policy: SchedulerPolicy) -> None:
        self._prefix, self._timeout = policy.slurm_prefix, policy.scheduler_timeout
        # `env` comes after the prefix, because neither ssh nor sudo passes variables on.
        self._env = ["env", *(f"--unset={name}" for name in _UNSET), "SLURM_TIME_FORMAT=%s"]
        if policy.slurm_conf:
            self._env.append(f"SLURM_CONF={policy.slurm_conf}")

    def run(self, *words: str) -> str:
        argv = [*self._env, *words]
        if any(PurePath(word).name == "ssh" for word in self._prefix):
            argv = [shlex.join(argv)]  # ssh hands its arguments to a shell.
        try:
            done = subprocess.run(
                [*self._prefix, *argv],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=self._timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise SchedulerError(f"Slurm's {words[0]} did not answer in {show_duration(self._timeout)}.") from None
        except OSError as error:
            raise SchedulerError(f"Slurm's {words[0]} could not be run: {error}.") from None
        if done.returncode:
            said = one_line((done.stderr or done.stdout).decode(errors="replace"))
            raise SchedulerError(f"Slurm's {words[0]} failed: {said or f'exit status {done.returncode}'}")
        return done.stdout.decode(errors="replace")

    def table(self, command: Sequence[str], fields: Sequence[str]) -> list[dict[str, str]]:
        """The rows of `sinfo` or `squeue`, whose `--Format` prints alike in every release, unlike their JSON."""
        # Slurm escapes nothing, so each field ends with a mark that no name or comment could have known.
        mark = f"@{secrets.token_hex(8)}@"
        columns = ",".join(f"{field}:0{mark}" for field in fields)
        *cells, rest = self.run(*command, "--noheader", f"--Format={columns}").split(mark)
        width = len(fields)
        cells[::width] = [cell.strip() for cell in cells[::width]]  # Each row starts with the last one's line end.
        stray = rest.strip() or next((cell for cell in cells[::width] if "\n" in cell), "")
        if stray or len(cells) % width:
            raise SchedulerError(
                f"Slurm's {command[0]} printed something unexpected: {one_line(stray) or 'half a row'}"
            )
        values = ["" if cell in _NO_VALUE else cell for cell in cells]
        return [dict(zip(fields, values[at : at + width], strict=True)) for at in range(0, len(values), width)]


def one_line(text: str) -> str:
    """Other people's text, fit to be shown."""
    return " ".join(printable(text[:_MAX_TEXT]).split())


def inert(text: str) -> str:
    """Text for Slurm to show, without anything that scontrol or a site's wrapper script could take for syntax."""
    return one_line(re.sub(r"[^\w.,:/%+@-]", " ", text))
