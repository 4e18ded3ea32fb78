"""Runs probes side by side, each in a child process that can be abandoned.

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
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Union

from .files import Facts, entries, optional, read, start_ticks

# A probe returns its facts, or yields them in parts so that a hang does not lose what came before it.
Probe = Callable[[], Union[Facts, Iterator[Facts]]]

ARGUMENTS = {"root": {"type": "path", "default": "/"}, "deadline": {"type": "float", "default": 20}}
TITLE_PREFIX = "gpufleet-"


def run_probes(probes: dict[str, Probe], root: Path, deadline: float) -> dict[str, Facts]:
    """Each probe's facts, with its `status` and `detail`, within `deadline` seconds."""
    until = time.monotonic() + deadline
    stuck = _stuck_probes(deadline)
    results, children = {}, {}
    for name, probe in probes.items():
        # The kernel keeps 15 characters of a process's name.
        title = f"{TITLE_PREFIX}{zlib.crc32(os.fsencode(root / name)):08x}"[:15]
        if title in stuck:
            results[name] = {"status": "hung", "detail": f"an earlier probe, pid {stuck[title]}, is still stuck"}
        else:
            children[name] = _start(probe, title, deadline)

    output, late = _gather([pipe for _, pipe in children.values()], until)
    for name, (pid, pipe) in children.items():
        os.close(pipe)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
        if pipe in late:
            results[name] = {"status": "hung", "detail": f"no answer within {deadline:g} s"}
        else:
            results[name] = {"status": "failed", "detail": "the probe crashed"}
        for line in output[pipe].split(b"\n")[:-1]:
            results[name].update(json.loads(line))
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


def _stuck_probes(deadline: float) -> dict[str, str]:
    """Children that outlived an earlier run, by title. A younger one belongs to a sweep that overlaps this one."""
    overdue = (float(read("/proc/uptime").split()[0]) - deadline) * os.sysconf("SC_CLK_TCK")
    stuck = {}
    for pid in filter(str.isdigit, entries("/proc")):
        process = f"/proc/{pid}"
        title = optional(f"{process}/comm")
        with suppress(OSError):
            # A zombie waits for nothing but its parent.
            if is_probe(process, title) and start_ticks(process) < overdue and ") Z " not in read(f"{process}/stat"):
                stuck[title] = pid
    return stuck


def _start(probe: Probe, title: str, deadline: float) -> tuple[int, int]:
    ours, theirs = os.pipe()
    pid = os.fork()
    if pid == 0:
        _serve(probe, title, theirs, deadline)
    os.close(theirs)
    with suppress(OSError):
        os.setpgid(pid, pid)
    return pid, ours


def _serve(probe: Probe, title: str, pipe: int, deadline: float) -> NoReturn:
    try:
        os.setpgid(0, 0)
        # If the module itself is killed, nobody else would end this child.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(math.ceil(deadline) + 1)
        # sshd keeps the connection open for as long as anything holds its streams.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in range(3):
            os.dup2(nowhere, stream)
        for descriptor in map(int, entries("/proc/self/fd")):
            if descriptor > 2 and descriptor != pipe:
                with suppress(OSError):
                    os.close(descriptor)
        with suppress(OSError):
            Path("/proc/self/comm").write_text(title)
        with os.fdopen(pipe, "w") as parent:
            for part in _parts(probe):
                print(json.dumps(part), file=parent, flush=True)
    finally:
        os._exit(0)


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


def _gather(pipes: list[int], until: float) -> tuple[dict[int, bytearray], set[int]]:
    """What each pipe gave, and those still open when time ran out."""
    output = {pipe: bytearray() for pipe in pipes}
    with selectors.DefaultSelector() as selector:
        for pipe in pipes:
            selector.register(pipe, selectors.EVENT_READ)
        while selector.get_map() and (left := until - time.monotonic()) > 0:
            for key, _ in selector.select(left):
                chunk = os.read(key.fd, 1 << 16)
                output[key.fd] += chunk
                if not chunk:
                    selector.unregister(key.fd)
        return output, {key.fd for key in selector.get_map().values()}
