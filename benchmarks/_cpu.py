"""The CPU time of everything that this process has started, alive or not."""

import ctypes
import os
import resource
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """SSH's control masters leave their parents, and their time would be lost to the count."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def cpu_seconds() -> float:
    children, ticks = defaultdict(list), {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            pid, fields = int(stat.parent.name), stat.read_text().rpartition(")")[2].split()
            children[int(fields[1])].append(pid)
            ticks[pid] = sum(map(int, fields[11:15]))  # Its own time, and that of the children it has waited for.
    family = children[os.getpid()]
    for pid in family:
        family += children[pid]
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    return ended.ru_utime + ended.ru_stime + sum(ticks[pid] for pid in family) / os.sysconf("SC_CLK_TCK")
