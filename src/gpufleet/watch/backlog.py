"""The hosts that wait for a look. It holds each host once, so no number of hints can grow it past the fleet."""

from collections.abc import Collection, Mapping
from itertools import islice

FIRST_GAP, LONGEST_GAP = 2, 60
# A host that had no look for this long starts again from the first gap.
CALM_AFTER = 2 * LONGEST_GAP
BATCH = 50


class Backlog:
    """The gap between looks at a host doubles while its hints keep coming. A hint is put off, and never dropped."""

    def __init__(self) -> None:
        self._waiting: dict[str, None] = {}
        self._last: dict[str, tuple[float, float]] = {}

    def add(self, host: str) -> bool:
        """Whether it was not waiting yet."""
        new = host not in self._waiting
        self._waiting[host] = None
        return new

    def take(self, now: float, busy: Collection[str] = ()) -> list[str]:
        """The hosts whose turn it is, longest waiting first."""
        due = (host for host in self._waiting if host not in busy and now >= sum(self._last.get(host, (now, 0))))
        hosts = list(islice(due, BATCH))
        for host in hosts:
            del self._waiting[host]
            at, gap = self._last.get(host, (now, 0))
            self._last[host] = now, min(2 * gap, LONGEST_GAP) if gap and now < at + CALM_AFTER else FIRST_GAP
        return hosts


class Suspects:
    """The hosts that are looked at between sweeps. One batch to a gap, so that many of them cost no more than few."""

    def __init__(self, gap: float) -> None:
        self._gap = gap
        self._seen_at: dict[str, float] = {}
        self._next_at = 0.0

    def update(self, states: Mapping[str, str], now: float) -> None:
        """From a run that has just looked at these hosts."""
        for host, state in states.items():
            self._seen_at.pop(host, None)
            if state == "suspect" and self._gap:
                self._seen_at[host] = now

    def take(self, now: float, busy: Collection[str] = ()) -> list[str]:
        """Those that were seen longest ago. Each is due again only once a run has found it still suspect."""
        due = (host for host, at in self._seen_at.items() if now >= at + self._gap and host not in busy)
        hosts = list(islice(due, BATCH)) if now >= self._next_at else []
        for host in hosts:
            del self._seen_at[host]
            self._next_at = now + self._gap
        return hosts
