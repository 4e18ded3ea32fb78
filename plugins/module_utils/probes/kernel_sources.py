"""The two places that hold kernel messages: the ring buffer and the journal."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from ..command_output import stream_lines

_FIELDS = "--output-fields=MESSAGE,_SOURCE_MONOTONIC_TIMESTAMP"


class Record(NamedTuple):
    usec: int
    """The kernel's own time stamp, which both sources keep."""
    seq: int | None
    """Its number in the ring buffer. The journal does not keep it."""
    text: str


def ring_lines(root: Path) -> Generator[bytes, None, None]:
    """Each whole record of the ring buffer, oldest first, as `priority,seq,usec,flags;text`."""
    descriptor = os.open(root / "dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
    try:
        rest = b""
        while True:
            try:
                data = os.read(descriptor, 1 << 16)
            except BrokenPipeError:  # Overrun. The next read gives the oldest record left, whose number shows the gap.
                continue
            except BlockingIOError:
                return
            if not data:
                return
            *lines, rest = (rest[: 1 << 16] + data).split(b"\n")
            yield from lines
    finally:
        os.close(descriptor)


def ring(root: Path) -> Iterator[Record]:
    """The ring buffer's records. Those that a program wrote keep their place and lose their text."""
    for line in ring_lines(root):
        head, _, text = line.partition(b";")
        try:
            priority, seq, usec = head.split(b",", 3)[:3]
            # The kernel gives facility 0, priorities 0 to 7, to its own messages only.
            yield Record(int(usec), int(seq), text.decode(errors="replace") if int(priority) < 8 else "")
        except ValueError:  # A ` KEY=value` line under a record.
            continue


def journal(boot_id: str, until: float) -> Generator[Record, None, None]:
    """The kernel's own messages of one boot, newest first."""
    # Only journald sets a field whose name starts with an underscore.
    matches = [f"_BOOT_ID={boot_id.replace('-', '')}", "_TRANSPORT=kernel", "SYSLOG_FACILITY=0"]
    for line in _journalctl(["--reverse", "--output=json", _FIELDS, *matches], until):
        try:
            entry = json.loads(line)
            text = entry["MESSAGE"] or ""
            usec = int(entry.get("_SOURCE_MONOTONIC_TIMESTAMP") or entry["__MONOTONIC_TIMESTAMP"])
        except (ValueError, KeyError):
            continue
        yield Record(usec, None, text if isinstance(text, str) else bytes(text).decode(errors="replace"))


def journal_boots(until: float) -> list[str]:
    """The ids of the boots in the journal, oldest first, without dashes."""
    rows = (re.match(rb" *-?\d+ ([0-9a-f]{32}) ", line) for line in _journalctl(["--list-boots"], until))
    return [row[1].decode() for row in rows if row]


def _journalctl(arguments: list[str], until: float) -> Iterator[bytes]:
    program = shutil.which("journalctl")
    if program is None:
        raise FileNotFoundError("journalctl is not installed")
    return stream_lines([program, "--quiet", "--no-pager", *arguments], until)
