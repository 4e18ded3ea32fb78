"""The events that people have yet to be told about. Each method is one short transaction."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import Connection, Row, func, select

from ..core.records import Event
from ..core.values import DAY, MINUTE
from .database import Database
from .location import Location
from .schema import cursors, events, outbox

# How far back a first reading goes: far enough for the sweep that it is part of.
FIRST_LOOK_BACK = 15 * MINUTE
# After this long without a reading, notifications were off, and the next one counts as a first.
OFF_AFTER = DAY
# How long a message stays with a pass that may have been killed while it sent.
LEASE = 10 * MINUTE
_CURSOR = "notify"

History = Callable[[], list[Event]]
"""Gives the earlier events of the same kind in an event's incident."""


@dataclass(frozen=True, slots=True)
class Waiting:
    id: int
    event: Event
    told: frozenset[str]
    tries: int


class Outbox:
    def __init__(self, location: Location) -> None:
        self._database = Database(location)

    def fill(self, kinds: Collection[str], is_news: Callable[[Event, History], bool], now: float) -> None:
        """Queue the news since the last reading. Events are written under the same lock, so ids come in order."""
        with self._database.writing() as connection:
            cursor = connection.execute(select(cursors).where(cursors.c.name == _CURSOR)).first()
            query = select(events).where(events.c.kind.in_(kinds), events.c.id > (cursor.event if cursor else 0))
            if cursor is None or cursor.at < now - OFF_AFTER:
                query = query.where(events.c.at >= now - FIRST_LOOK_BACK)
            for row in connection.execute(query).all():
                if is_news(_event(row), _history(connection, row)):
                    connection.execute(outbox.insert().values(event=row.id, told="[]", tries=0, claimed_until=0))
            last = connection.scalar(select(func.max(events.c.id))) or 0
            connection.execute(cursors.delete().where(cursors.c.name == _CURSOR))
            connection.execute(cursors.insert().values(name=_CURSOR, event=last, at=now))

    def waiting(self) -> list[Waiting]:
        """Those tried least come first, so a message that a service always refuses holds up no other."""
        query = select(events, outbox).join_from(outbox, events, outbox.c.event == events.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query.order_by(outbox.c.tries, events.c.id)).all() if connection else []
        return [Waiting(row.id, _event(row), frozenset(orjson.loads(row.told)), row.tries) for row in rows]

    def claim(self, wanted: Iterable[Waiting], now: float) -> list[Waiting]:
        """Those that no other pass holds, or has tried since they were read."""
        free = outbox.update().where(outbox.c.claimed_until <= now).values(claimed_until=now + LEASE)
        with self._database.writing() as connection:
            return [
                one
                for one in wanted
                if connection.execute(free.where(outbox.c.event == one.id, outbox.c.tries == one.tries)).rowcount
            ]

    def put_back(self, claimed: Iterable[Waiting], told: Collection[str]) -> None:
        again = outbox.update().values(told=orjson.dumps(sorted(told)).decode(), claimed_until=0)
        with self._database.writing() as connection:
            for one in claimed:
                connection.execute(again.where(outbox.c.event == one.id).values(tries=one.tries + 1))

    def remove(self, done: Iterable[Waiting]) -> None:
        with self._database.writing() as connection:
            for one in done:
                connection.execute(outbox.delete().where(outbox.c.event == one.id))


def _history(connection: Connection, row: Row[Any]) -> History:
    same = select(events).where(events.c.host == row.host, events.c.incident == row.incident, events.c.kind == row.kind)
    return lambda: [*map(_event, connection.execute(same.where(events.c.id < row.id).order_by(events.c.id)))]


def _event(row: Row[Any]) -> Event:
    return Event(row.at, row.kind, row.summary, row.host, row.incident, row.actor, orjson.loads(row.data))
