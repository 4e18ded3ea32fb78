"""Records as rows of JSON, each under its name."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError
from sqlalchemy import Connection, Table, select
from sqlalchemy.dialects import postgresql, sqlite

from ..core.draft import to_json
from ..core.errors import StoreError
from ..core.problems import explain_problem

T = TypeVar("T")

# Past this many names, reading the whole table is quicker, and stays under the limit on SQL parameters.
_FEW = 500


def load(
    connection: Connection, table: Table, kind: TypeAdapter[T], names: Collection[str] | None = None
) -> dict[str, T]:
    query = select(table.c.name, table.c.record)
    wanted = None if names is None else set(names)
    if wanted is not None and len(wanted) <= _FEW:
        query = query.where(table.c.name.in_(wanted))
    rows = connection.execute(query)
    return {name: decode(table, kind, text) for name, text in rows if wanted is None or name in wanted}


def decode(table: Table, kind: TypeAdapter[T], text: str) -> T:
    try:
        return kind.validate_json(text)
    except ValidationError as error:
        cause = explain_problem(error.errors()[0])
        raise StoreError(
            f"A record in the store's table {table.name} is damaged, so nothing is done: {cause}"
        ) from None


def save(connection: Connection, table: Table, records: Mapping[str, object]) -> None:
    if records:
        insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
        upsert = insert.on_conflict_do_update(index_elements=["name"], set_={"record": insert.excluded.record})
        connection.execute(
            upsert, [{"name": name, "record": to_json(record).decode()} for name, record in records.items()]
        )
