"""Running the collection's playbooks through ansible-runner."""

import math
import os
import re
import shlex
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ansible_runner

from ansible_collections.gpufleet.repair import plugins
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core import errors

Json = dict[str, Any]
Handler = Callable[[str, str, Json], None]
"""Called with the action's short name, the host, and the task's result."""

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_RESULTS = ("runner_on_ok", "runner_on_failed", "runner_item_on_ok", "runner_item_on_failed")
# The stages without which no host gets anywhere.
_FLEET_STAGES = ("roster", "prepare", "plan", "pair_up")
# How long an interrupted Ansible gets to end its workers and remove its files.
_GRACE = 5


@dataclass
class Run:
    handler: Handler
    failures: list[Json] = field(default_factory=list)
    complaints: list[str] = field(default_factory=list)
    stop: threading.Event = field(default_factory=threading.Event)
    patience: float = math.inf
    stalled: bool = False
    _heard_at: float = field(default_factory=time.monotonic)
    _pid: int | None = None
    _kill_at: float | None = None
    _reached_its_end: bool = False

    def must_be_killed(self) -> bool:
        """Once told to stop, Ansible is interrupted first: its workers have their own sessions, and outlive a kill."""
        self.stalled |= time.monotonic() - self._heard_at > self.patience
        if (self.stop.is_set() or self.stalled) and self._kill_at is None:
            self._kill_at = time.monotonic() + (_GRACE if self._pid else 0)
            if self._pid:
                with suppress(ProcessLookupError):
                    os.kill(self._pid, signal.SIGINT)
        return self._kill_at is not None and time.monotonic() >= self._kill_at

    def on_event(self, event: Json) -> bool:
        data, self._heard_at = event.get("event_data", {}), time.monotonic()
        if event["event"] == "playbook_on_start":
            self._pid = event["pid"]
        self._reached_its_end |= event["event"] == "playbook_on_stats"
        if event["event"] in _RESULTS:
            action = str(data.get("resolved_action") or data.get("task_action"))
            if event["event"] == "runner_on_failed" and not data.get("ignore_errors"):
                self.failures.append({"host": data["host"], "action": action, **data["res"]})
            if action.startswith("gpufleet.repair."):
                self.handler(action.removeprefix("gpufleet.repair."), data["host"], data["res"])
        elif event["event"] in ("verbose", "error", "warning"):
            self.complaints += _COLOURS.sub("", event.get("stdout", "")).splitlines()
        return False  # No event is kept on disk.

    def raise_if_it_stopped(self, status: int | None) -> None:
        """A stage that fails for one host is that host's problem. Anything else ends the command."""
        if self.stalled:
            raise errors.RepairError(f"Ansible said nothing for {self.patience:.0f}s, and was ended.")
        for failure in self.failures:
            if failure["action"] == "ansible.builtin.fail":
                raise errors.InputError(" ".join([failure["msg"], *self._parse_warnings()]))
            if failure["action"].rpartition(".")[2] in _FLEET_STAGES:
                raise getattr(errors, failure.get("error", ""), errors.RepairError)(failure["msg"])
        if status is None:
            raise errors.RepairError("Ansible was killed before it had finished. Did the controller run out of memory?")
        if status and not (self.failures and self._reached_its_end):
            said = [line for line in self.complaints if re.search(r"^\[ERROR\]|: error: ", line)]
            # No task's failure explains it: most likely Ansible did not accept the arguments or the files.
            raise (errors.InputError if said else errors.RepairError)(
                " ".join(said[-1:] or self.complaints[-5:]).removeprefix("[ERROR]: ")
                or f"Ansible exited with {status}."
            )

    def _parse_warnings(self) -> list[str]:
        found = (line for line in self.complaints if re.match(r"\[WARNING\]: +(Failed|Unable) to parse", line))
        return [f"Ansible says: {line.removeprefix('[WARNING]: ')}" for line in found][:1]


def run_playbook(
    name: str,
    arguments: Sequence[str],
    handler: Handler,
    environment: Mapping[str, str] | None = None,
    stop: threading.Event | None = None,
    patience: float = math.inf,
) -> list[str]:
    """Returns the problems of single hosts. `stop`, or `patience` seconds of silence, ends the run where it stands."""
    run = Run(handler, stop=stop or threading.Event(), patience=patience)
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as private:
        finished = ansible_runner.run(
            private_data_dir=private,
            project_dir=str(Path.cwd()),
            playbook=f"gpufleet.repair.{name}",
            cmdline=shlex.join(arguments),
            envvars={**_environment(), **(environment or {})},
            # Nobody sees Ansible's own terminal, so a prompt there gets an empty answer and fails at once.
            passwords={r"(?i)password[^\n]{0,80}:\s*$": ""},
            event_handler=run.on_event,
            status_handler=_forget_command,
            cancel_callback=run.must_be_killed,
            suppress_env_files=True,
            settings={"suppress_output_file": True, "pexpect_timeout": 0.5},
            fact_cache_type=None,  # By default it would look for a file each time that a host's variables are read.
            quiet=True,
        )
    if run.stop.is_set():
        return []
    run.raise_if_it_stopped(finished.rc)
    return [f"{failure['host']}: {failure.get('msg', 'a task failed')}" for failure in run.failures]


def _forget_command(status: Json, runner_config: Any) -> None:
    """ansible-runner saves the arguments and the environment, with their secrets. A kill would leave them behind."""
    if status["status"] == "running":
        Path(runner_config.artifact_dir, "command").unlink()


def _environment() -> dict[str, str]:
    from ansible import constants  # It reads the configuration as it is imported.

    ours = str(Path(plugins.__file__).parents[4])
    return {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")]),
        # A copy installed from Galaxy would otherwise win, and the command and the play could differ.
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join([ours, *constants.COLLECTIONS_PATHS]),
        # ansible-runner turns this off unless it is set.
        "ANSIBLE_HOST_KEY_CHECKING": str(constants.HOST_KEY_CHECKING),
        # Each of these makes ansible-runner drop results in silence, the first those over 700 kB.
        "MAX_EVENT_RES": str(sys.maxsize),
        "RUNNER_OMIT_EVENTS": "false",
        "RUNNER_ONLY_FAILED_EVENTS": "false",
    }
