"""Maintenance windows: the staffed hours of a week."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WINDOW = re.compile(r"([a-z][a-z, -]*?)?\s*(\d?\d):([0-5]\d)\s*-\s*(\d?\d):([0-5]\d)")


@dataclass(frozen=True)
class Window:
    text: str
    days: frozenset[int]
    opens: timedelta
    closes: timedelta

    @classmethod
    def parse(cls, value: object) -> "Window":
        text = " ".join(str(value).split())
        found = _WINDOW.fullmatch(text.lower())
        if not found:
            raise ValueError("it is not a window; write one such as 'Mon-Fri 09:00-17:00' or '22:00-06:00'")
        opens, closes = (timedelta(hours=int(found[at]), minutes=int(found[at + 1])) for at in (2, 4))
        day = timedelta(days=1)
        if opens >= day or closes > day or opens == closes:
            raise ValueError("a window runs between two different times from 00:00 to 24:00")
        return cls(text, _days(found[1] or "mon-sun"), opens, closes if closes > opens else closes + day)

    def __str__(self) -> str:
        return self.text


def _days(text: str) -> frozenset[int]:
    days: set[int] = set()
    for span in text.split(","):
        first, _, last = span.partition("-")
        start, end = _day(first), _day(last or first)
        days.update((start + offset) % 7 for offset in range((end - start) % 7 + 1))
    return frozenset(days)


def _day(word: str) -> int:
    word = word.strip()
    for number, name in enumerate(DAYS):
        if len(word) >= 3 and name.startswith(word):
            return number
    raise ValueError(f"{word!r} is not a day of the week")


def next_opening(windows: Iterable[Window], timezone: str, now: float) -> float:
    """`now` if a window is open or none is set, and otherwise the time when the next one opens."""
    today = datetime.fromtimestamp(now, ZoneInfo(timezone)).replace(hour=0, minute=0, second=0, microsecond=0)
    # Yesterday's window may run past midnight.
    midnights = [today + timedelta(days=offset) for offset in range(-1, 8)]
    openings = (
        max(now, (midnight + window.opens).timestamp())
        for window in windows
        for midnight in midnights
        if midnight.weekday() in window.days and now < (midnight + window.closes).timestamp()
    )
    return min(openings, default=now)
