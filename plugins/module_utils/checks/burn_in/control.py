"""Starts a burn-in, stops it, and notices one that was cut short."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from ... import bundle
from ...probes.files import boot_id, optional, write
from .. import lock
from ..gpu.suite import Options
from ..outcome import ERROR, FAIL, NotRunError, Outcome
from ..tools.text import last_line
from . import supervisor
from .record import FOLDER, Record

KEPT_RUNS = 8
PATIENCE_SECONDS = 15


def record_of(root: Path, run: str) -> Record:
    return Record(root / FOLDER / run)


def start(record: Record, root: Path, options: Options) -> None:
    others = sorted(map(Record, (root / FOLDER).glob("*")), key=lambda other: other.folder.stat().st_mtime)
    for other in others:
        notice_end(other, root)
        if other.has("request") and not other.has("ending"):
            raise NotRunError(f"The burn-in {other.folder.name} is still running. Stop it first.")
    for other in others[: 1 - KEPT_RUNS]:
        shutil.rmtree(other.folder)

    _create(record, root, options)
    with record.alive.open("a") as alive, record.log.open("w") as log:
        lock.take(alive.fileno())
        write(record.program, bundle.program(supervisor.__name__, str(record.folder), alive.fileno()))
        # The supervisor inherits the lock, and the kernel frees it however the supervisor ends.
        child = subprocess.Popen(
            [*_outside_the_session(root), sys.executable, str(record.program)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd="/",
            pass_fds=[alive.fileno()],
            start_new_session=True,
        )
    until = time.monotonic() + PATIENCE_SECONDS
    while not record.has("progress") and child.poll() is None and time.monotonic() < until:
        time.sleep(0.02)
    if child.poll() is not None and not record.has("progress"):
        record.end(Outcome(ERROR, f"The burn-in could not start{_last_words(record)}"))


def stop(record: Record, root: Path) -> None:
    if not record.has("request"):  # So that a start that arrives late does nothing.
        _create(record, root, {})
    record.end(Outcome(ERROR, "The burn-in was stopped before its end."))
    _is_alive(record, PATIENCE_SECONDS)


def notice_end(record: Record, root: Path) -> None:
    if not record.has("request"):
        return
    if not record.has("ending"):
        if record.read("request")["boot_id"] != boot_id(root):
            record.end(Outcome(FAIL, "The host rebooted or crashed during the burn-in."))
        elif not _is_alive(record):
            record.end(Outcome(FAIL, f"The burn-in was cut short, as its process died{_last_words(record)}"))
    if record.has("ending") and not _is_alive(record):
        with suppress(FileNotFoundError):
            record.program.unlink()


def _create(record: Record, root: Path, options: Options) -> None:
    record.folder.mkdir(0o700, parents=True, exist_ok=True)  # A site's commands may hold secrets.
    record.write("request", {**options, "boot_id": boot_id(root)})
    # A host that crashes in the first seconds must still know that it had started.
    for folder in (record.folder, record.folder.parent):
        descriptor = os.open(folder, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)


def _outside_the_session(root: Path) -> list[str]:
    """systemd-logind may kill all that an SSH session leaves behind, so the burn-in gets a scope of its own."""
    if not (root / "run/systemd/system").is_dir():
        return []
    return ["systemd-run", "--scope", "--quiet", "--collect", "--description=gpufleet burn-in", "--"]


def _is_alive(record: Record, patience: float = 0) -> bool:
    with record.alive.open("a") as alive:
        return not lock.take(alive.fileno(), patience)


def _last_words(record: Record) -> str:
    said = last_line(optional(record.log))
    return f": {said}" if said else "."
