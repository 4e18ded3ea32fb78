"""A real PostgreSQL server on loopback."""

import secrets
import shutil
import signal

import pytest

from tests.lab.processes import Process, free_port, lab_folder, run

PASSWORD = "lab-postgres-s3cret"


class Postgres:
    def __init__(self, folder):
        self.folder, self.port, self._server = folder, free_port(), None
        shutil.chown(folder, "postgres")
        run(
            *("initdb", "--pgdata", "data", "--no-sync", "--encoding", "UTF8", "--locale", "C"),
            *("--auth-local", "trust", "--auth-host", "scram-sha-256"),
            user="postgres",
            cwd=folder,
        )
        self.start()
        self._administer(f"CREATE ROLE gpufleet LOGIN PASSWORD '{PASSWORD}'")

    def start(self):
        """Start the server, on the same port and data as before, unless it runs."""
        if self._server and self._server.running:
            return
        self._server = Process(
            ["postgres", "-D", "data", "-F", "-h", "127.0.0.1", "-p", self.port, "-k", self.folder],
            log=self.folder / "log",
            user="postgres",
            stop_signal=signal.SIGINT,
        )
        self._server.wait_until(self._ready, "PostgreSQL to accept connections")

    def stop(self):
        """Stop the server and drop its connections."""
        self._server.stop()

    def crash(self):
        """End the server without a checkpoint, so that its next start is a recovery."""
        self._server.stop(signal.SIGQUIT)

    def new_database(self):
        name = f"test_{secrets.token_hex(6)}"
        self._administer(f"CREATE DATABASE {name} OWNER gpufleet")
        return f"postgresql://gpufleet:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def _ready(self):
        try:
            return self._administer("SELECT 1")
        except RuntimeError:
            return False

    def _administer(self, statement):
        return run("psql", "-X", "-h", self.folder, "-p", self.port, "-U", "postgres", "-c", statement)


@pytest.fixture(scope="session")
def postgres_server():
    with lab_folder("postgres") as folder:
        server = Postgres(folder)
        yield server
        server.stop()


@pytest.fixture
def postgres(postgres_server):
    """The running server, which a test may `stop()` and `start()`."""
    postgres_server.start()
    return postgres_server


@pytest.fixture
def postgres_url(postgres):
    """The URL, password included, of an empty database."""
    return postgres.new_database()
