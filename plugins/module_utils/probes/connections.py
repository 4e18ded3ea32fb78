"""The TCP connections that a job's peer has stopped answering, from the kernel's tables. Nothing is sent."""

from __future__ import annotations

import ipaddress
import os
import re
import struct
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .files import optional

# The wait starts at 0.2 s and doubles, so this many resends in a row are over 12 s without an answer.
STUCK_AFTER = 6
MOST_SECONDS = 1.0
MOST_PEERS = 8

_ESTABLISHED, _LISTENING = "01", "0A"
# `resends` counts timeouts since data was last acknowledged. `probes` counts those of a keepalive or a full window, and
# any answer resets it, so a peer that is only slow to read is not stuck.
_ROW = re.compile(
    r" *\d+: (?P<local>\w+):(?P<port>\w+) (?P<remote>[0-9A-F]{8}|[0-9A-F]{32}):\w+ (?P<state>\w+) \S+ \S+ "
    r"(?P<resends>[0-9A-F]{8}) +\d+ +(?P<probes>\d+) (?P<inode>\d+)"
)


class Connections:
    """Reads the tables of each network namespace once, and all of them for no longer than `MOST_SECONDS`."""

    def __init__(self) -> None:
        self.cut_short = False
        self._seconds_left = MOST_SECONDS
        self._by_namespace: dict[str, dict[str, str]] = {}

    def stuck_peers(self, process: str, sockets: Iterable[str]) -> list[str]:
        """`process` is a /proc folder, and `sockets` the targets of its descriptors, such as `socket:[4711]`."""
        try:
            namespace = os.readlink(f"{process}/ns/net")  # noqa: PTH115
        except OSError:
            return []
        if namespace not in self._by_namespace:
            self._by_namespace[namespace] = dict(_stuck(self._rows(process)))
        stuck = self._by_namespace[namespace]
        return [_address(peer) for peer in sorted({stuck[each] for each in sockets if each in stuck})[:MOST_PEERS]]

    def _rows(self, process: str) -> Iterator[str]:
        until = time.monotonic() + self._seconds_left
        for family in ("", "6"):
            # Even for an empty table the kernel walks the sockets' hash table, which takes milliseconds.
            if f"TCP{family}: inuse 0" in optional(f"{process}/net/sockstat{family}") or self.cut_short:
                continue
            with suppress(OSError), open(f"{process}/net/tcp{family}") as table:  # noqa: PTH123
                for row in table:
                    if time.monotonic() >= until:
                        self.cut_short = True
                        break
                    yield row
        self._seconds_left = until - time.monotonic()


def _stuck(rows: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each socket and its peer. A firewall may keep one from ever connecting, and a server's clients come and go."""
    served = set()
    for row in filter(None, map(_ROW.match, rows)):
        if row["state"] == _LISTENING:  # These come first.
            served.add(row["port"])
        to_a_peer = row["state"] == _ESTABLISHED and row["port"] not in served and row["remote"] != row["local"]
        if to_a_peer and max(int(row["resends"], 16), int(row["probes"])) >= STUCK_AFTER:
            yield f"socket:[{row['inode']}]", row["remote"]


def _address(printed: str) -> str:
    """The kernel prints an address as 32-bit words, each in the CPU's byte order."""
    words = [int(printed[at : at + 8], 16) for at in range(0, len(printed), 8)]
    address = ipaddress.ip_address(struct.pack(f"={len(words)}I", *words))
    return str(getattr(address, "ipv4_mapped", None) or address)
