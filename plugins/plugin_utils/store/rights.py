"""Whether a PostgreSQL account could write to the store, found out without writing."""

from sqlalchemy import inspect, text

from .database import Database
from .schema import metadata

_MAY_WRITE = text("SELECT bool_and(has_table_privilege(:table, p)) FROM unnest('{INSERT,UPDATE,DELETE}'::text[]) AS p")


class Rights(Database):
    def why_not_writable(self) -> str:
        with self._explained(), self._engine.connect() as connection:
            if connection.scalar(text("SHOW transaction_read_only")) == "on":
                return "the server is read-only, as a replica is"
            for table in metadata.tables:
                if inspect(connection).has_table(table):
                    if not connection.scalar(_MAY_WRITE, {"table": table}):
                        return f"this account may not change the table {table}"
                elif not connection.scalar(text("SELECT has_schema_privilege(current_schema(), 'CREATE')")):
                    return "this account may not create its tables"
        return ""
