"""Kernel events since a cursor. Facts, no verdicts.

A cursor is `{"boot_id", "seq", "usec"}`: the last record read, by its number in the ring buffer (None if it came
from the journal) and the kernel's time stamp.
"""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from . import kernel_sources as sources
from .kernel_events import Events
from .kernel_lines import parse
from .kernel_sources import Record

JOURNAL_SECONDS = 10.0
_EARLIER_BOOTS = 4
_BOOT_START = Record(-1, -1, "")


def collect(root: Path, cursor: dict[str, Any] | None, journal_seconds: float = JOURNAL_SECONDS) -> dict[str, Any]:
    """Read what the kernel logged after `cursor`, or since this boot began. `gaps` says what no source still holds."""
    facts: dict[str, Any] = {"status": "ok", "detail": "", "events": [], "gaps": [], "cursor": cursor, "since": cursor}
    until = time.monotonic() + journal_seconds
    try:
        boot_id = (root / "proc/sys/kernel/random/boot_id").read_text().strip()
        boot = _Boot(boot_id, cursor)
        facts["detail"] = boot.read(root, until)
        uptime = float((root / "proc/uptime").read_text().partition(" ")[0])
    except (OSError, ValueError) as error:
        return {**facts, "status": "denied" if isinstance(error, PermissionError) else "failed", "detail": str(error)}

    facts["cursor"] = {"boot_id": boot_id, "seq": boot.end.seq, "usec": boot.end.usec}
    facts["events"], facts["gaps"] = boot.facts(now=uptime), boot.gaps
    if cursor and cursor["boot_id"] != boot_id:
        # How long the host was down is unknown without a wall clock, so these ages are lower bounds.
        for earlier in _earlier_boots(cursor, boot_id, until, facts["gaps"]):
            facts["events"] += earlier.facts(now=earlier.end.usec / 1e6 + uptime)
            facts["gaps"] += earlier.gaps
    return facts


class _Boot:
    """The unread part of one boot's log."""

    def __init__(self, boot_id: str, cursor: dict[str, Any] | None) -> None:
        self.boot_id = boot_id
        self.start = self.end = _BOOT_START
        if cursor and cursor["boot_id"] == boot_id:
            self.start = self.end = Record(cursor["usec"], cursor["seq"], "")
        self.gaps: list[str] = []
        self._events = Events()

    def read(self, root: Path, until: float) -> str:
        """Read the running boot. Returns a remark if the journal had to stand in for the ring buffer."""
        try:
            holes = self._read_ring(root)
        except OSError as error:
            self.end, self._events = self.start, Events()
            if not self.read_journal(self.start, None, until):
                raise type(error)(f"cannot read the ring buffer ({error}), nor the journal") from error
            return f"read the journal alone, as the ring buffer cannot be read ({error})"
        for after, before in holes:
            self.read_journal(after, before, until)
        return ""

    def facts(self, now: float) -> list[dict[str, Any]]:
        return [
            {**event, "boot_id": self.boot_id, "age": max(0.0, now - event["marks"][-1][0] / 1e6)}
            for event in self._events.facts()
        ]

    def _read_ring(self, root: Path) -> list[tuple[Record, Record]]:
        """Returns each stretch that the ring buffer has overwritten, as the records on either side."""
        holes = []
        previous, empty = self.start, True
        for record in sources.ring(root):
            empty = False
            if previous.seq is None:
                if record.usec <= previous.usec:
                    continue
                holes.append((previous, record))
            elif (record.seq or 0) <= previous.seq:
                continue
            elif record.seq != previous.seq + 1:
                holes.append((previous, record))
            self._add(record)
            previous = record
        # A container may have /dev/null in its place.
        if empty and not (root / "dev/kmsg").is_file():
            raise OSError("it is empty")
        self.end = previous
        return holes

    def read_journal(self, after: Record, before: Record | None, until: float) -> bool:
        """Read the records between two others, or to the end. Returns whether the journal holds this boot at all."""
        oldest, why = None, "the journal does not reach back that far"
        reached = before is None
        try:
            for record in sources.journal(self.boot_id, until):
                oldest = record
                if record.usec <= after.usec:
                    return True
                if before and not reached and record.usec >= before.usec:
                    reached = (record.usec, record.text) == (before.usec, before.text)
                    continue
                self._add(record)
                if before is None and record.usec > self.end.usec:
                    self.end = record
            # The kernel stamps the first messages of a boot with 0.
            if oldest and oldest.usec == 0:
                return True
        except OSError as error:
            why = str(error)
        ends = [record.usec for record in (oldest, before) if record]
        end = f"{min(ends) / 1e6:.0f} s" if ends else "its end"
        self.gaps.append(f"boot {self.boot_id} is unread from {max(after.usec, 0) / 1e6:.0f} s to {end}: {why}")
        return oldest is not None

    def _add(self, record: Record) -> None:
        message = parse(record.text)
        if message:
            self._events.add(message, record.text, record.usec, record.seq)


def _earlier_boots(cursor: dict[str, Any], boot_id: str, until: float, gaps: list[str]) -> list[_Boot]:
    """Read the tail of the cursor's boot, and the boots that came and went between two sweeps."""
    tail = _Boot(cursor["boot_id"], cursor)
    if not tail.read_journal(tail.start, None, until):
        return [tail]
    try:
        known = sources.journal_boots(until)
        between = known[known.index(tail.boot_id.replace("-", "")) + 1 :]
    except (OSError, ValueError) as error:
        gaps.append(f"any boot between {tail.boot_id} and this one is unread: {error}")
        return [tail]
    between = [other for other in between if other != boot_id.replace("-", "")]
    if len(between) > _EARLIER_BOOTS:
        gaps.append(f"only the last {_EARLIER_BOOTS} of the {len(between)} boots between two sweeps were read")
    boots = [_Boot(other, None) for other in between[-_EARLIER_BOOTS:]]
    for boot in boots:
        boot.read_journal(boot.start, None, until)
    return [tail, *boots]
