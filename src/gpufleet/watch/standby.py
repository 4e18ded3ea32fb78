"""A run that is started before its hint, since starting Ansible takes longer than the look itself."""

import select
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path


class Standby:
    """Our end of the socket on which the run's `hinted_hosts` lookup waits. Closing it ends the run."""

    def __init__(self, path: Path) -> None:
        self.path, self.started_at = path, time.monotonic()
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)

    @property
    def is_ready(self) -> bool:
        waiting = select.poll()
        waiting.register(self._listener, select.POLLIN)
        return bool(waiting.poll(0))

    def hand_over(self, hosts: Iterable[str]) -> None:
        with self._listener.accept()[0] as run, suppress(ConnectionError):
            run.sendall("\n".join(hosts).encode())
        self.close()

    def close(self) -> None:
        self._listener.close()
        self.path.unlink(missing_ok=True)
