"""Places in one boot's kernel log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any


def is_after(mark: Sequence[Any], cursor: Mapping[str, Any]) -> bool:
    """A mark is a line's time and its number. Only the ring buffer gives numbers, and lines can share a time."""
    usec, seq = mark
    return bool(usec > cursor["usec"] if seq is None or cursor["seq"] is None else seq > cursor["seq"])
