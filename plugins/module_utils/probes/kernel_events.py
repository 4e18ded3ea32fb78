"""Fold kernel messages into a bounded list of events."""

from __future__ import annotations

from typing import Any

from .kernel_lines import Message

LINE_LIMIT = 300
_DEVICES_WHEN_FULL = 8
_MARKS_KEPT = 8


class Events:
    """The distinct messages of one boot, each with a count, a sample line and its place in the log.

    Past `limit` events, a new one loses detail and is never dropped, so no storm can hide another kind of message.
    """

    def __init__(self, limit: int = 128) -> None:
        self._limit = limit
        self._events: dict[Message, dict[str, Any]] = {}
        self._devices: dict[tuple[str, int | None, str], set[str]] = {}

    def __len__(self) -> int:
        return len(self._events)

    def add(self, message: Message, line: str, usec: int, seq: int | None, count: int = 1) -> None:
        event = self._events.get(message) or self._open(message, line, usec)
        event["count"] += count
        event["first"] = min(event["first"], usec)
        marks = event["marks"]
        marks.append((usec, seq))
        if len(marks) > 8 * _MARKS_KEPT:
            marks[:] = _latest(marks)

    def facts(self, now: float = 0) -> list[dict[str, Any]]:
        """Plain JSON. `marks` holds the time and sequence number of the last few repeats, oldest first."""
        facts = []
        for message, event in self._events.items():
            marks = _latest(event["marks"])
            age = max(0.0, now - marks[-1][0] / 1e6)
            facts.append(
                {**message._asdict(), **event, "words": [*message.words], "marks": [*map(list, marks)], "age": age}
            )
        return facts

    def _open(self, message: Message, line: str, usec: int) -> dict[str, Any]:
        if len(self._events) >= self._limit:
            message = self._coarsen(message)
        if message not in self._events:
            self._events[message] = {"line": line[:LINE_LIMIT], "count": 0, "first": usec, "marks": []}
        return self._events[message]

    def _coarsen(self, message: Message) -> Message:
        kind, code, device, level, words, _ = message
        if code is not None and not _could_be_assigned(kind, code):
            code = None
        devices = self._devices.setdefault((kind, code, level), set())
        if len(devices) < _DEVICES_WHEN_FULL:
            devices.add(device)
        recovery = (min(words[0], 8),) if len(words) == 1 else ()
        return Message(kind, code, device if device in devices else "", level, recovery)


def _could_be_assigned(kind: str, code: int) -> bool:
    """NVIDIA numbers Xids from 1, and SXids from 1 within a thousand for each part of the switch."""
    return code < 256 if kind == "xid" else 10 <= code // 1000 <= 30 and code % 1000 < 100


def _latest(marks: list[tuple[int, int | None]]) -> list[tuple[int, int | None]]:
    return sorted(marks, key=lambda mark: (mark[1] or 0, mark[0]))[-_MARKS_KEPT:]
