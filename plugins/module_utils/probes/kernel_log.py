"""Kernel events since a cursor. Facts, no verdicts.

A cursor holds the boot id and the last record read, by the kernel's time stamp and its number in the ring buffer
(None if it came from the journal). After a storm it also lists, as `unread`, what the journal is still to be read for.
"""

from __future__ import annotations

import time
import zlib
from collections import defaultdict
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from . import files
from . import kernel_sources as sources
from .kernel_events import Events
from .kernel_lines import parse
from .kernel_sources import Record

JOURNAL_SECONDS = 10.0
_MOST_STRETCHES = 16
_BOOT_START = Record(-1, -1, "")


def collect(root: Path, cursor: dict[str, Any] | None, journal_seconds: float = JOURNAL_SECONDS) -> dict[str, Any]:
    """Read what the kernel logged after `cursor`, or since this boot began. `gaps` says what no source still holds."""
    facts: dict[str, Any] = {"status": "ok", "detail": "", "events": [], "gaps": [], "cursor": cursor, "since": cursor}
    try:
        reader = _Reader(files.boot_id(root), cursor, journal_seconds)
        reader.read(root)
        uptime = float((root / "proc/uptime").read_text().partition(" ")[0])
    except (OSError, ValueError) as error:
        return {**facts, "status": "denied" if isinstance(error, PermissionError) else "failed", "detail": str(error)}
    return {**facts, **reader.facts(uptime)}


@dataclass
class _Stretch:
    """A part of one boot's log that only the journal can hold. It is read newest first."""

    boot_id: str
    after: int
    before: int | None = None
    """The time stamp of the first record that is already read, or None if it runs to the end of the boot."""
    checksum: int = 0
    """Of that record's text, since records can share a time stamp."""
    place: str = ""
    """Where in the journal to carry on."""

    def __str__(self) -> str:
        end = "its end" if self.before is None else f"{self.before / 1e6:.0f} s"
        return f"boot {self.boot_id} from {max(self.after, 0) / 1e6:.0f} s to {end}"


def _checksum(record: Record) -> int:
    return zlib.crc32(record.text.encode(errors="replace"))


class _Reader:
    def __init__(self, boot_id: str, cursor: dict[str, Any] | None, journal_seconds: float) -> None:
        self._boot_id, self._cursor, self._journal_seconds = boot_id, cursor, journal_seconds
        same_boot = cursor and cursor["boot_id"] == boot_id
        self._end = Record(cursor["usec"], cursor["seq"], "") if cursor and same_boot else _BOOT_START
        self._events: dict[str, Events] = defaultdict(Events)
        self._newest: dict[str, int] = {}
        self._unread: list[_Stretch] = []
        self._gaps: list[str] = []
        self._remarks: list[str] = []

    def read(self, root: Path) -> None:
        try:
            stretches = self._read_ring(root)
            until = time.monotonic() + self._journal_seconds
        except OSError as error:
            stretches, until = [], time.monotonic() + self._journal_seconds
            self._read_journal_alone(error, until)
        if self._cursor:
            if self._cursor["boot_id"] != self._boot_id:
                stretches += self._earlier_boots(self._cursor, until)
            stretches += [_Stretch(**fields) for fields in self._cursor.get("unread", ())]
        for stretch in stretches[:_MOST_STRETCHES]:
            if time.monotonic() < until:
                self._read_journal(stretch, until)
            else:
                self._unread.append(stretch)
        if dropped := stretches[_MOST_STRETCHES:]:
            self._gaps.append(f"{dropped[0]}, and {len(dropped) - 1} more stretches: too many to read")

    def facts(self, uptime: float) -> dict[str, Any]:
        cursor: dict[str, Any] = {"boot_id": self._boot_id, "seq": self._end.seq, "usec": self._end.usec}
        if self._unread:
            cursor["unread"] = [asdict(stretch) for stretch in self._unread]
            self._remarks.append(f"the next sweep reads on in the journal, {self._unread[0]}")
        events = []
        for boot_id, folded in self._events.items():
            # How long the host was down is unknown without a wall clock, so an earlier boot's ages are lower bounds.
            now = uptime + (0 if boot_id == self._boot_id else self._newest[boot_id] / 1e6)
            events += [{**event, "boot_id": boot_id} for event in folded.facts(now)]
        return {"detail": "; ".join(self._remarks), "events": events, "gaps": self._gaps, "cursor": cursor}

    def _read_ring(self, root: Path) -> list[_Stretch]:
        """Returns each stretch that the ring buffer has overwritten."""
        holes, start, last = [], self._end, None
        for record in sources.ring(root):
            seq = record.seq or 0
            if record.usec > start.usec if start.seq is None else seq > start.seq:
                previous = last or start
                if previous.seq is None or seq > previous.seq + 1:
                    holes.append(
                        _Stretch(self._boot_id, max(previous.usec, start.usec), record.usec, _checksum(record))
                    )
                self._add(self._boot_id, record)
                self._end = record
            last = record
        if last is None:  # A container may have /dev/null in its place.
            raise OSError("it is empty")
        return holes

    def _read_journal_alone(self, ring_error: OSError, until: float) -> None:
        self._read_journal(_Stretch(self._boot_id, self._end.usec), until)
        # A user who may not read the journal is shown an empty one.
        if self._boot_id not in self._newest:
            raise type(ring_error)(f"cannot read the ring buffer ({ring_error}), nor the journal of {self._gaps[-1]}")
        if self._newest[self._boot_id] > self._end.usec:
            self._end = Record(self._newest[self._boot_id], None, "")
        self._remarks.append(f"read the journal alone, as the ring buffer cannot be read ({ring_error})")

    def _read_journal(self, stretch: _Stretch, until: float) -> None:
        start, edge = stretch.place, stretch.before
        seen, missed, why = False, False, "the journal does not hold it"
        try:
            for record, place, notice in sources.journal(stretch.boot_id, until, start):
                if notice:
                    missed = missed or edge is None
                    continue
                if not seen and edge is not None and record.usec < edge and stretch.checksum:
                    missed = True  # The journal stops short of the ring buffer.
                seen, stretch.place = True, place
                self._newest[stretch.boot_id] = max(record.usec, self._newest.get(stretch.boot_id, 0))
                if record.usec <= stretch.after:
                    why = ""
                    break
                if edge is not None and record.usec >= edge:
                    edge = None if (record.usec, _checksum(record)) == (edge, stretch.checksum) else edge
                    continue
                self._add(stretch.boot_id, record)
                edge, stretch.before, stretch.checksum = None, record.usec, _checksum(record)
            # The kernel stamps the first messages of a boot with 0.
            why = "" if seen and stretch.before == 0 else why
        except OSError as error:
            why = str(error)
            if isinstance(error, TimeoutError) and stretch.place != start:
                self._unread.append(stretch)
                why = ""
        if why:
            self._gaps.append(f"{stretch}: {why}")
        elif missed:
            self._gaps.append(f"boot {stretch.boot_id}: the journal missed messages that the ring buffer overwrote")

    def _earlier_boots(self, cursor: dict[str, Any], until: float) -> list[_Stretch]:
        """The tail of the cursor's boot, and the boots that came and went between two sweeps."""
        tail = _Stretch(cursor["boot_id"], cursor["usec"])
        try:
            known = sources.journal_boots(until)
        except OSError as error:
            self._gaps.append(f"{tail}, and any boot after it: {error}")
            return []
        later = known[known.index(tail.boot_id) + 1 :] if tail.boot_id in known else []
        return [tail, *(_Stretch(boot_id, _BOOT_START.usec) for boot_id in later[::-1] if boot_id != self._boot_id)]

    def _add(self, boot_id: str, record: Record) -> None:
        if message := parse(record.text):
            self._events[boot_id].add(message, record.text, record.usec, record.seq)
