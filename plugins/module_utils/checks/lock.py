"""Locks between processes on one host. The kernel frees them when their holder dies."""

from __future__ import annotations

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

GPUS = "gpus"  # Held by a run of tests, by a burn-in, and by a reset.


@contextmanager
def holding(root: Path, name: str, patience: float = 0) -> Iterator[bool]:
    """Whether the lock came within `patience` seconds."""
    folder = root / "run/gpufleet"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / f"{name}.lock").open("a") as file:
        yield take(file.fileno(), patience)


def take(descriptor: int, patience: float = 0) -> bool:
    until = time.monotonic() + patience
    while not (held := _try(descriptor)) and time.monotonic() < until:
        time.sleep(0.01)
    return held


def _try(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
