"""Reading the records, and changing them in one step."""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from sys import intern
from typing import Any, TypeVar

import orjson
from pydantic import TypeAdapter, ValidationError
from sqlalchemy import ColumnElement, Connection, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from ..bulk import in_bulk
from ..core.draft import FLEET_RECORD, HOST_RECORD, Plan, to_json
from ..core.errors import StoreError
from ..core.problems import explain_problem
from ..core.records import Event, FleetRecord, HostRecord, Memory, Records
from . import schema
from .database import Database
from .location import Location

T = TypeVar("T")

_MEMORY = TypeAdapter(Memory)
_THE_FLEET = "fleet"
# Past this many names, reading the whole table is quicker, and stays under the limit on SQL parameters.
_FEW = 500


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
            _save(connection, schema.hosts, plan.records.hosts)
            _save(connection, schema.memories, plan.records.memories)
            _save(connection, schema.fleet, {_THE_FLEET: plan.records.fleet})
            if plan.events:
                connection.execute(schema.events.insert(), [_row(event) for event in plan.events])
        return plan

    def _hosts_for_a_change(self, connection: Connection) -> dict[str, HostRecord]:
        """Only rows whose text is new are decoded. That is safe because a change works on copies."""
        known, texts = self._decoded, connection.scalars(select(schema.hosts.c.record)).all()
        self._decoded = {text: known.get(text) or _decode(schema.hosts, HOST_RECORD, text) for text in texts}
        return {record.name: record for record in self._decoded.values()}

    @in_bulk()
    def records(self, memories: Collection[str] = ()) -> Records:
        with self._database.reading() as connection:
            if connection is None:
                return Records()
            return _records(connection, _load(connection, schema.hosts, HOST_RECORD), memories)

    def hosts(self, names: Collection[str]) -> dict[str, HostRecord]:
        with self._database.reading() as connection:
            return _load(connection, schema.hosts, HOST_RECORD, names) if connection else {}

    def memories(self, names: Collection[str]) -> dict[str, Memory]:
        with self._database.reading() as connection:
            return _load(connection, schema.memories, _MEMORY, names) if connection else {}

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
        memories=_load(connection, schema.memories, _MEMORY, memories),
        fleet=_load(connection, schema.fleet, FLEET_RECORD).get(_THE_FLEET) or FleetRecord(),
    )


def _load(
    connection: Connection, table: Table, kind: TypeAdapter[T], names: Collection[str] | None = None
) -> dict[str, T]:
    query = select(table.c.name, table.c.record)
    wanted = None if names is None else set(names)
    if wanted is not None and len(wanted) <= _FEW:
        query = query.where(table.c.name.in_(wanted))
    rows = connection.execute(query)
    return {name: _decode(table, kind, text) for name, text in rows if wanted is None or name in wanted}


def _decode(table: Table, kind: TypeAdapter[T], text: str) -> T:
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        cause = explain_problem(error.errors()[0])
        raise StoreError(
            f"A record in the store's table {table.name} is damaged, so nothing is done: {cause}"
        ) from None


def _save(connection: Connection, table: Table, records: Mapping[str, object]) -> None:
    if records:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        upsert = insert.on_conflict_do_update(index_elements=["name"], set_={"record": insert.excluded.record})
        connection.execute(
            upsert, [{"name": name, "record": to_json(record).decode()} for name, record in records.items()]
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
