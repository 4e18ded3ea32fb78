"""Small files: those of /proc and /sys, and our own."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

Facts = dict[str, Any]


def read(path: str | Path, size: int = 4096) -> str:
    """The start of a file. A sweep reads thousands, and this costs a fifth of `Path.read_text`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return os.read(descriptor, size).decode(errors="replace").strip()
    finally:
        os.close(descriptor)


def optional(path: str | Path) -> str:
    """A file that only some drivers, platforms or users can read."""
    try:
        return read(path)
    except OSError:
        return ""


def write(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Replace a file whole, so that neither a reader nor a power cut finds half of it."""
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")  # Containers share folders, and repeat pids.
    with draft.open("wb") as file:
        os.fchmod(file.fileno(), mode)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def entries(folder: str | Path) -> list[str]:
    """The names in a folder that exists only where there is such hardware."""
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except FileNotFoundError:
        return []


def absent(detail: str) -> Facts:
    return {"status": "absent", "detail": detail}


def answered(probe: Facts) -> bool:
    return probe["status"] in ("ok", "absent") and "error" not in probe


def boot_id(root: Path) -> str:
    return read(root / "proc/sys/kernel/random/boot_id")


def uptime(root: Path) -> float:
    return float(read(root / "proc/uptime").split()[0])


def stat_fields(process: str) -> list[str]:
    """This /proc folder's `stat`, from the state on. The name before it, in brackets, may hold anything."""
    return read(f"{process}/stat").rpartition(")")[2].split()


def start_ticks(process: str) -> int:
    return int(stat_fields(process)[19])
