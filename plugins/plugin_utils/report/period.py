"""The period that a report covers, as people name it."""

from contextlib import suppress
from datetime import datetime

from ..core.errors import InputError
from ..core.values import parse_duration

A_WEEK, EVERYTHING = "7d", "all"


def parse_since(text: str, now: float) -> float | None:
    """When the period starts, or None for all of history. A date without a zone is in local time."""
    if text.strip().lower() == EVERYTHING:
        return None
    since = None
    with suppress(ValueError, OverflowError):
        since = now - parse_duration(text)
    with suppress(ValueError, OverflowError):
        since = datetime.fromisoformat(text.strip().upper()).timestamp()
    if since is None:
        raise InputError(f"A report cannot start at {text!r}. Give a duration (7d), a date (2026-03-01), or all.")
    if since >= now:
        raise InputError(f"A report cannot start at {text!r}, which is not in the past.")
    return since if since > 0 else None
