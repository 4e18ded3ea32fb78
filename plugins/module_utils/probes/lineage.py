"""Which processes gpufleet started."""

from __future__ import annotations

from contextlib import suppress

from .files import read, stat_fields
from .runner import is_probe


def is_ours(process: str) -> bool:
    """Whether this /proc folder is a probe or a test, or a tool in the process group or session that one leads."""
    proc, _, pid = process.rpartition("/")
    group, session = stat_fields(process)[2:4]
    for leader in (pid, group, session):
        with suppress(FileNotFoundError, ProcessLookupError):
            if is_probe(f"{proc}/{leader}", read(f"{proc}/{leader}/comm")):
                return True
    return False
