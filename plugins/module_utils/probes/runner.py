"""Runs probes side by side, in child processes that can be abandoned.

A call into a sick driver or a dead mount may never return, and the process may not even die when killed.
"""

from __future__ import annotations

import json
import math
import os
import selectors
import signal
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Optional, Union

from .files import Facts, entries, optional, start_ticks, stat_fields, uptime

# A probe returns its facts, or yields them in parts so that a hang does not lose what came before it.
Probe = Callable[[], Union[Facts, Iterator[Facts]]]
Stop = Optional[Callable[[], bool]]

ARGUMENTS = {"root": {"type": "path", "default": "/"}, "deadline": {"type": "float", "default": 20}}
TITLE_PREFIX = "gpufleet-"
# The controller waits a minute past a module's deadline, and logging in needs some of that.
_MOST_EXTRA_SECONDS = 40
_STOP_POLL_SECONDS = 0.02


class _Job:
    """One probe, and the child and pipe that it answers through."""

    def __init__(self, name: str, probe: Probe, root: Path, allowed: float) -> None:
        self.name, self.probe, self.allowed = name, probe, allowed
        # The kernel keeps 15 characters of a process's name.
        self.title = f"{TITLE_PREFIX}{zlib.crc32(os.fsencode(root / name)):08x}"[:15]
        self.pid = self.pipe = -1
        self.output = bytearray()


def run_probes(
    probes: dict[str, Probe],
    root: Path,
    deadline: float,
    quick: Collection[str] = (),
    cold: Collection[str] = (),
    stop: Stop = None,
) -> dict[str, Facts]:
    """Each probe's facts, with its `status` and `detail`, within `deadline` seconds.

    Each gets a child of its own, except the `quick` ones, which cost less than a fork and take turns in one.
    The `cold` ones get longer for their first part: without persistence mode, NVML takes 30 s to start 8 sound GPUs.
    Once `stop()` is true, those that still run are killed as if their time were up.
    """
    began, longer = time.monotonic(), deadline + min(2 * deadline, _MOST_EXTRA_SECONDS)
    earlier = _earlier_probes()
    results, jobs = {}, []
    for job in (_Job(name, probe, root, longer if name in cold else deadline) for name, probe in probes.items()):
        age, pid = earlier.get(job.title, (0, ""))
        if age > job.allowed:  # A younger one belongs to a sweep that overlaps this one.
            detail = f"an earlier probe, pid {pid}, is still stuck"
            results[job.name] = {"status": "hung", "detail": detail}
        else:
            jobs.append(job)

    for job in jobs:
        if job.name not in quick:
            _start_alone(job)
    if sharing := [job for job in jobs if job.name in quick]:
        _start_in_turn(sharing, deadline)

    late = dict.fromkeys(_gather(jobs, began + deadline, stop), deadline)
    if starting := [job for job in late if job.name in cold and not job.output]:
        late = {job: deadline for job in late if job not in starting}
        late.update(dict.fromkeys(_gather(starting, began + longer), longer))
    for job in jobs:
        os.close(job.pipe)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(job.pid, signal.SIGKILL)
        if job in late:
            results[job.name] = {"status": "hung", "detail": f"no answer within {late[job]:g} s"}
        else:
            results[job.name] = {"status": "failed", "detail": "the probe crashed"}
        for line in job.output.split(b"\n")[:-1]:
            results[job.name].update(json.loads(line))
    return results


def facts_of(name: str, probe: Probe, root: Path, deadline: float, listing: str) -> Facts:
    """One probe's facts for a playbook. A list that may be incomplete is left out, so that it cannot pass for whole."""
    facts = run_probes({name: probe}, root, deadline)[name]
    if facts["status"] in ("ok", "absent"):
        return {listing: [], **facts}
    return {"status": facts["status"], "detail": facts["detail"]}


def is_probe(process: str, name: str) -> bool:
    """Whether this /proc folder is one of our children. Anyone can take the name, so the owner must match too."""
    return name.startswith(TITLE_PREFIX) and Path(process).stat().st_uid == os.geteuid()


def _earlier_probes() -> dict[str, tuple[float, str]]:
    """By title, the age in seconds and the pid of the oldest child of another run."""
    now, ticks = uptime(Path("/")), os.sysconf("SC_CLK_TCK")
    found: dict[str, tuple[float, str]] = {}
    for pid in filter(str.isdigit, entries("/proc")):
        process = f"/proc/{pid}"
        title = optional(f"{process}/comm")
        with suppress(OSError):
            # A zombie waits for nothing but its parent.
            if is_probe(process, title) and stat_fields(process)[0] != "Z":
                found[title] = max(found.get(title, (0, "")), (now - start_ticks(process) / ticks, pid))
    return found


def _start_alone(job: _Job) -> None:
    os.close(_start([job], job.allowed))


def _start_in_turn(jobs: list[_Job], deadline: float) -> None:
    """If their child dies, or needs a tenth of the deadline, those that have not had their turn start alone."""
    turns = _start(jobs, deadline)
    _gather(jobs, time.monotonic() + deadline / 10)
    unused = len(os.read(turns, len(jobs)))
    os.close(turns)
    for job in jobs[len(jobs) - unused :]:
        os.close(job.pipe)
        _start_alone(job)


def _start(jobs: list[_Job], deadline: float) -> int:
    """Returns a pipe with one byte for each job. The child takes a byte before each, so emptying it stops the rest."""
    turns, filler = os.pipe()
    os.write(filler, bytes(len(jobs)))
    os.close(filler)
    answers = {}
    for job in jobs:
        job.pipe, answers[job] = os.pipe()
    pid = os.fork()
    if pid == 0:
        _serve(answers, turns, deadline)
    for job, answer in answers.items():
        job.pid = pid
        os.close(answer)
    with suppress(OSError):
        os.setpgid(pid, pid)
    return turns


def _serve(answers: dict[_Job, int], turns: int, deadline: float) -> NoReturn:
    try:
        _detach({turns, *answers.values()}, deadline)
        for job, answer in answers.items():
            if not os.read(turns, 1):
                break
            with suppress(OSError):
                Path("/proc/self/comm").write_text(job.title)
            with os.fdopen(answer, "w", buffering=1) as parent:
                for part in _parts(job.probe):
                    parent.write(f"{json.dumps(part)}\n")
    finally:
        os._exit(0)


def _detach(pipes: set[int], deadline: float) -> None:
    os.setpgid(0, 0)
    # If the module itself is killed, nobody else would end this child.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(math.ceil(deadline) + 1)
    # sshd keeps the connection open for as long as anything holds its streams.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nowhere, stream)
    for descriptor in map(int, entries("/proc/self/fd")):
        if descriptor > 2 and descriptor not in pipes:
            with suppress(OSError):
                os.close(descriptor)


def _parts(probe: Probe) -> Iterator[Facts]:
    ending = {"status": "ok", "detail": ""}
    try:
        found = probe()
        for part in [found] if isinstance(found, dict) else found:
            ending.update({key: part.pop(key) for key in ("status", "detail") if key in part})
            yield part
    except PermissionError as error:
        ending = {"status": "denied", "detail": f"{error}; run as root, with ansible_become"}
    except Exception as error:
        ending = {"status": "failed", "detail": f"{type(error).__name__}: {error}"}
    yield ending


def _gather(jobs: list[_Job], until: float, stop: Stop = None) -> list[_Job]:
    """Reads their output, and returns those that had not ended when time ran out."""
    with selectors.DefaultSelector() as selector:
        for job in jobs:
            selector.register(job.pipe, selectors.EVENT_READ, job)
        while selector.get_map() and (left := until - time.monotonic()) > 0 and not (stop and stop()):
            for key, _ in selector.select(min(left, _STOP_POLL_SECONDS) if stop else left):
                chunk = os.read(key.fd, 1 << 16)
                key.data.output += chunk
                if not chunk:
                    selector.unregister(key.fd)
        return [key.data for key in selector.get_map().values()]
