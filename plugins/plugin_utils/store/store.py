"""Reading the records, and changing them in one step."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from sys import intern
from typing import Any

import orjson
from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, select

from ..bulk import in_bulk
from ..core.draft import FLEET_RECORD, HOST_RECORD, Plan, to_json
from ..core.records import Event, FleetRecord, HostRecord, Memory, Records
from . import schema
from .database import Database
from .location import Location
from .rows import decode, load, save

_MEMORY = TypeAdapter(Memory)
_THE_FLEET = "fleet"


class Store:
    def __init__(self, setting: str = "", read_only: bool = False) -> None:
        """A read-only store works out every change, and saves none."""
        self.location = Location.parse(setting)
        self._database = Database(self.location)
        self._read_only = read_only
        self._decoded: dict[str, HostRecord] = {}

    @in_bulk()
    def change(self, decide: Callable[[Records, float], Plan], memories: Collection[str] = ()) -> Plan:
        """Load, decide and save under the lock. Nothing is saved if `decide` raises."""
        if self._read_only:
            return decide(self.records(memories), time.time())
        if not self._decoded:
            # Decoding a large fleet is most of a change, so it is done before others have to wait.
            with self._database.reading() as connection:
                if connection:
                    self._hosts_for_a_change(connection)
        with self._database.writing() as connection:
            plan = decide(_records(connection, self._hosts_for_a_change(connection), memories), time.time())
            save(connection, schema.hosts, plan.records.hosts)
            save(connection, schema.memories, plan.records.memories)
            save(connection, schema.fleet, {_THE_FLEET: plan.records.fleet})
            if plan.events:
                connection.execute(schema.events.insert(), [_row(event) for event in plan.events])
        return plan

    def _hosts_for_a_change(self, connection: Connection) -> dict[str, HostRecord]:
        """Only rows whose text is new are decoded. That is safe because a change works on copies."""
        known, texts = self._decoded, connection.scalars(select(schema.hosts.c.record)).all()
        self._decoded = {text: known.get(text) or decode(schema.hosts, HOST_RECORD, text) for text in texts}
        return {record.name: record for record in self._decoded.values()}

    @in_bulk()
    def records(self, memories: Collection[str] = ()) -> Records:
        with self._database.reading() as connection:
            if connection is None:
                return Records()
            return _records(connection, load(connection, schema.hosts, HOST_RECORD), memories)

    def hosts(self, names: Collection[str]) -> dict[str, HostRecord]:
        with self._database.reading() as connection:
            return load(connection, schema.hosts, HOST_RECORD, names) if connection else {}

    def memories(self, names: Collection[str]) -> dict[str, Memory]:
        with self._database.reading() as connection:
            return load(connection, schema.memories, _MEMORY, names) if connection else {}

    def events(
        self,
        host: str | Collection[str] | None = None,
        kinds: Collection[str] = (),
        since: float | None = None,
        mentions: str = "",
    ) -> list[Event]:
        return list(self.each_event(host, kinds, since, mentions))

    def each_event(
        self,
        host: str | Collection[str] | None = None,
        kinds: Collection[str] = (),
        since: float | None = None,
        mentions: str = "",
    ) -> Iterator[Event]:
        column = schema.events.c
        conditions: list[ColumnElement[bool] | None] = [
            None if host is None else column.host.in_([host] if isinstance(host, str) else host),
            column.kind.in_(kinds) if kinds else None,
            None if since is None else column.at >= since,
            column.data.contains(orjson.dumps(mentions).decode(), autoescape=True) if mentions else None,
        ]
        # Ids are quick to sort, and whole rows are not.
        ids = select(column.id).where(*(condition for condition in conditions if condition is not None))
        query = select(column.at, column.kind, column.summary, column.host, column.incident, column.actor, column.data)
        with self._database.reading() as connection:
            found = connection.execute(query.where(column.id.in_(ids)).order_by(column.id)) if connection else ()
            # Most of the words repeat, and a copy for each row would be a third of a large report's memory.
            rows = deque(
                (at, intern(kind), intern(summary), intern(name), incident, intern(actor), data)
                for at, kind, summary, name, incident, actor, data in found
            )
        # The rows are let go one by one, and no reader keeps a writer waiting while it decodes.
        while rows:
            at, kind, summary, name, incident, actor, data = rows.popleft()
            yield Event(at, kind, summary, name, incident, actor, orjson.loads(data))


def _records(connection: Connection, hosts: dict[str, HostRecord], memories: Collection[str]) -> Records:
    return Records(
        hosts=hosts,
        memories=load(connection, schema.memories, _MEMORY, memories),
        fleet=load(connection, schema.fleet, FLEET_RECORD).get(_THE_FLEET) or FleetRecord(),
    )


def _row(event: Event) -> dict[str, Any]:
    return {
        "at": event.at,
        "kind": event.kind,
        "summary": event.summary.replace("\0", ""),  # PostgreSQL's text cannot hold it.
        "host": event.host,
        "incident": event.incident,
        "actor": event.actor,
        "data": to_json(event.data).decode(),
    }
