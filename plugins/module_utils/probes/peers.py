"""Whether this host reaches the peers that its jobs use."""

from __future__ import annotations

import socket
import threading
import time
from urllib.parse import urlsplit

from .files import Facts

_SSH_PORT = 22


def collect(peers: list[str], hostname: str, deadline: float) -> Facts:
    """`peers` maps each peer to why it could not be reached, or to nothing."""
    timeout = min(deadline / 2, 5)
    # A group's list of peers names each of its hosts, and reaching oneself proves nothing.
    others = [peer for peer in peers if urlsplit(f"//{peer}").hostname not in (hostname, hostname.split(".")[0])]
    results = dict.fromkeys(others, "timed out")

    def knock(peer: str) -> None:
        address = urlsplit(f"//{peer}")
        try:
            socket.create_connection((address.hostname, address.port or _SSH_PORT), timeout).close()
            results[peer] = ""
        except ConnectionRefusedError:
            results[peer] = ""  # A refusal is an answer: the path works.
        except OSError as error:
            results[peer] = error.strerror or str(error)

    # Looking up a name ignores the timeout, so the threads may be left behind.
    threads = [threading.Thread(target=knock, args=(peer,), daemon=True) for peer in others]
    until = time.monotonic() + timeout
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(until - time.monotonic())
    return {"peers": dict(results)}
