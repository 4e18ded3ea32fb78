"""Reading the records, and changing them in one step."""

import time
from collections.abc import Callable, Collection, Mapping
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

    @in_bulk()
    def change(self, decide: Callable[[Records, float], Plan], memories: Collection[str] = ()) -> Plan:
        """Load, decide and save under the lock. Nothing is saved if `decide` raises."""
        if self._read_only:
            return decide(self.records(memories), time.time())
        with self._database.writing() as connection:
            plan = decide(_records(connection, memories), time.time())
            _save(connection, schema.hosts, plan.records.hosts)
            _save(connection, schema.memories, plan.records.memories)
            _save(connection, schema.fleet, {_THE_FLEET: plan.records.fleet})
            if plan.events:
                connection.execute(schema.events.insert(), [_row(event) for event in plan.events])
        return plan

    def records(self, memories: Collection[str] = ()) -> Records:
        with self._database.reading() as connection:
            return _records(connection, memories) if connection else Records()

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
        column = schema.events.c
        conditions: list[ColumnElement[bool] | None] = [
            None if host is None else column.host.in_([host] if isinstance(host, str) else host),
            column.kind.in_(kinds) if kinds else None,
            None if since is None else column.at >= since,
            column.data.contains(orjson.dumps(mentions).decode(), autoescape=True) if mentions else None,
        ]
        query = select(column.at, column.kind, column.summary, column.host, column.incident, column.actor, column.data)
        query = query.where(*(condition for condition in conditions if condition is not None)).order_by(column.id)
        with self._database.reading() as connection:
            rows = connection.execute(query).all() if connection else []
        return [Event(*row[:-1], orjson.loads(row.data)) for row in rows]


def _records(connection: Connection, memories: Collection[str]) -> Records:
    return Records(
        hosts=_load(connection, schema.hosts, HOST_RECORD),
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
    try:
        return {name: kind.validate_json(record) for name, record in rows if wanted is None or name in wanted}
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
