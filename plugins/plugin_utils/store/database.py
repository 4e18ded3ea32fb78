"""Connections, the fleet-wide lock and migrations."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, NullPool, create_engine, inspect, text
from sqlalchemy.exc import DBAPIError

from ..core.errors import StoreError
from .location import Location
from .schema import REVISION

LOCK_WAIT = 120
_ADVISORY_LOCK = int.from_bytes(b"gpufleet")
_POSTGRESQL = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "keepalives_idle": 30}


class Database:
    def __init__(self, location: Location) -> None:
        self.location = location
        # Ansible forks for every task, and a pooled connection must not cross a fork.
        arguments = {"timeout": LOCK_WAIT} if location.file else _POSTGRESQL
        self._engine = create_engine(location.url, poolclass=NullPool, connect_args=arguments)

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction under the fleet-wide lock, which is what makes limits hold across overlapping passes."""
        with self._explained():
            if self.location.file:
                self.location.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._engine.begin() as connection:
                if self.location.file:
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                else:
                    # A controller that freezes while it holds the lock must not stop every other one.
                    connection.exec_driver_sql(f"SET LOCAL idle_in_transaction_session_timeout = '{LOCK_WAIT}s'")
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{2 * LOCK_WAIT}s'")
                    connection.execute(text("SELECT pg_advisory_xact_lock(:lock)"), {"lock": _ADVISORY_LOCK})
                if self._revision(connection) != REVISION:
                    _migrate(connection)
                yield connection

    @contextmanager
    def reading(self) -> Iterator[Connection | None]:
        """Changes nothing, and creates nothing: there is no connection if no pass has written yet."""
        with self._explained():
            if self.location.file and not self.location.file.exists():
                yield None
                return
            with self._engine.connect() as connection:
                yield connection if self._revision(connection) else None

    def _revision(self, connection: Connection) -> str | None:
        if not inspect(connection).has_table("alembic_version"):
            return None
        revision = str(connection.scalar(text("SELECT version_num FROM alembic_version")))
        if not revision.isdigit() or int(revision) > int(REVISION):
            raise StoreError(f"The store at {self.location} has format {revision}, which this gpufleet does not know.")
        return revision

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (DBAPIError, OSError) as error:
            cause = str(error.orig if isinstance(error, DBAPIError) else error).strip().splitlines()[0]
            raise StoreError(f"The store at {self.location} cannot be used, so nothing more is done: {cause}") from None


def _migrate(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, REVISION)
