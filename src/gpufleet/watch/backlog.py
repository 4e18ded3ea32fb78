"""The hosts that wait for a look. It holds each host once, so no number of hints can grow it past the fleet."""

from collections.abc import Collection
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
