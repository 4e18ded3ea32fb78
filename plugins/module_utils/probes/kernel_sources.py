"""The two places that hold kernel messages: the ring buffer and the journal."""

from __future__ import annotations

import json
import os
import re
import uuid
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

from ..command_output import stream_lines

_FIELDS = "--output-fields=MESSAGE,MESSAGE_ID,_SOURCE_MONOTONIC_TIMESTAMP"
_MISSED_ID = "e9bf28e6e834481bb6f48f548ad13606"


class Record(NamedTuple):
    usec: int
    """The kernel's own time stamp, which both sources keep."""
    seq: int | None
    """Its number in the ring buffer. The journal does not keep it."""
    text: str


class Entry(NamedTuple):
    record: Record
    place: str
    """The journal's own cursor."""
    missed: bool
    """It is journald's notice that the kernel logged faster than it could read."""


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
            # Facility 0 is the kernel's, and 1 is what root writes to /dev/kmsg, as in a fire drill.
            yield Record(int(usec), int(seq), text.decode(errors="replace") if int(priority) < 16 else "")
        except ValueError:  # A ` KEY=value` line under a record.
            continue


def journal(boot: str, until: float, place: str = "") -> Iterator[Entry]:
    """The kernel's own messages of one boot, newest first, from its end or from `place`."""
    start = [f"--cursor={place}"] if place else []
    for line in journalctl(["--reverse", "--output=json", _FIELDS, *start, *kernel_matches(boot)], until):
        try:
            entry = json.loads(line)
            text = entry["MESSAGE"] or ""
            usec = int(entry.get("_SOURCE_MONOTONIC_TIMESTAMP") or entry["__MONOTONIC_TIMESTAMP"])
        except (ValueError, KeyError):  # A hint or warning from journalctl itself.
            continue
        record = Record(usec, None, text if isinstance(text, str) else bytes(text).decode(errors="replace"))
        yield Entry(record, entry["__CURSOR"], entry.get("MESSAGE_ID") == _MISSED_ID)


def kernel_matches(boot: str) -> list[str]:
    """No program can pose as the kernel here: only journald sets a field whose name starts with an underscore."""
    mine = f"_BOOT_ID={boot.replace('-', '')}"
    return [
        mine,
        "_TRANSPORT=kernel",
        "SYSLOG_FACILITY=0",
        "SYSLOG_FACILITY=1",
        "+",
        mine,
        "_TRANSPORT=driver",
        f"MESSAGE_ID={_MISSED_ID}",
    ]


def journal_boots(until: float) -> list[str]:
    """The ids of the boots in the journal, oldest first."""
    rows = (re.match(rb" *-?\d+ ([0-9a-f]{32}) ", line) for line in journalctl(["--list-boots"], until))
    return [str(uuid.UUID(row[1].decode())) for row in rows if row]


def journalctl(arguments: list[str], until: float) -> Iterator[bytes]:
    return stream_lines(["journalctl", "--quiet", "--no-pager", *arguments], until)
