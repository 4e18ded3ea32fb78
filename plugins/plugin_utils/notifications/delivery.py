"""Sending what waits in the outbox. A message is claimed in the store, and sent after the lock is let go."""

import time
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256

from ..core.operations_settings import urls_for
from ..store.outbox import Outbox, Waiting
from ..store.store import Store
from .messages import KINDS, Message, compose, is_news, still_matters, topic

# No message is started later than this into a delivery. The rest wait for the next pass.
TIME_ALLOWED = 60


class Delivery:
    def __init__(self, store: Store, routes: Mapping[str, list[str]]) -> None:
        self._store, self._routes = store, routes
        self._outbox = Outbox(store.location)
        self._down: set[str] = set()
        self.sent: list[str] = []
        self.problems: list[str] = []

    def run(self) -> "Delivery":
        self._outbox.fill(KINDS, is_news, time.time())
        give_up = time.monotonic() + TIME_ALLOWED
        for group in _one_message_each(self._outbox.waiting()):
            if time.monotonic() < give_up:
                self._deliver(group)
        return self

    def _deliver(self, group: Sequence[Waiting]) -> None:
        records = self._store.hosts([one.event.host for one in group])
        now = time.time()
        if void := [one for one in group if not still_matters(one.event, records.get(one.event.host), now)]:
            self._outbox.remove(void)
        if not (group := [one for one in group if one not in void]):
            return
        told, audiences = group[0].told, compose([group[0].event], records).audiences
        urls = [url for url in urls_for(self._routes, audiences) if _digest(url) not in told]
        if (urls and self._down.issuperset(urls)) or not (claimed := self._outbox.claim(group, now)):
            return
        message = compose([one.event for one in claimed], records)
        reached = [url for url in urls if url not in self._down and self._send(url, message)]
        self.sent += [message.title] if reached else []
        if reached == urls:
            self._outbox.remove(claimed)
        else:
            self._outbox.put_back(claimed, told.union(map(_digest, reached)))

    def _send(self, url: str, message: Message) -> bool:
        from . import services  # Apprise is slow to import, and most passes have nothing to say.

        if services.send(url, message):
            return True
        self._down.add(url)
        cause = "did not take a message" if services.is_usable(url) else "is not one that Apprise can use"
        self.problems.append(f"{services.describe(url, self._routes)} {cause}. The next sweep tries again.")
        return False


def _one_message_each(waiting: Iterable[Waiting]) -> Iterable[list[Waiting]]:
    """Observations, and suspects, share a message, since the first sweep of a large fleet finds many."""
    groups: dict[object, list[Waiting]] = {}
    for one in waiting:
        groups.setdefault((topic(one.event), one.told) if topic(one.event) else one.id, []).append(one)
    return groups.values()


def _digest(url: str) -> str:
    """Enough to tell a site's few URLs apart."""
    return sha256(url.encode()).hexdigest()[:8]
