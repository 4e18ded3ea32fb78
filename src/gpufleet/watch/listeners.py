"""The sockets that hints arrive on, and /metrics."""

import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any, Protocol
from urllib.parse import urlsplit

from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RepairError

from .hints import LONGEST_MESSAGE, Roster, frames, host_in_syslog, hosts_in_alerts

LONGEST_WEBHOOK = 4 * 2**20
MOST_SYSLOG_CONNECTIONS, MOST_HTTP_CONNECTIONS = 256, 32
_LOOPBACK = "127.0.0.1"


class Receiver(Protocol):
    roster: Roster

    def hint(self, source: str, host: str | None) -> None: ...


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str) -> "Address | None":
        """A port alone is on loopback."""
        if (text := text.strip()).lower() == "off":
            return None
        with suppress(ValueError):
            url = urlsplit(f"//:{text}" if text.isdigit() else f"//{text}")
            if url.port and not url.path:
                return cls(url.hostname or _LOOPBACK, url.port)
        raise InputError(f"{option} cannot be {text!r}: write a port, ADDRESS:PORT, or off.")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class _Udp(socketserver.UDPServer):
    max_packet_size = LONGEST_MESSAGE

    def __init__(self, address: Address, handler: type[socketserver.BaseRequestHandler]) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        super().__init__((address.host, address.port), handler)


class _Tcp(socketserver.ThreadingTCPServer):
    """When it is full, the oldest connection makes room, so idle ones lock nobody out."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, address: Address, handler: type[socketserver.BaseRequestHandler], most: int) -> None:
        self.address_family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
        self._most, self._open = most, list[socket.socket]()
        super().__init__((address.host, address.port), handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._open = [*(each for each in self._open if each.fileno() >= 0), request]
        if len(self._open) > self._most:
            with suppress(OSError):
                self._open.pop(0).shutdown(socket.SHUT_RDWR)
        super().process_request(request, client_address)

    def finish_request(self, request: Any, client_address: Any) -> None:
        with suppress(OSError):  # The sender has gone.
            super().finish_request(request, client_address)


@contextmanager
def syslog(address: Address, receiver: Receiver) -> Iterator[None]:
    def take(message: bytes) -> None:
        receiver.hint("syslog", host_in_syslog(message, receiver.roster))

    class Datagram(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            take(self.request[0])

    class Stream(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            for message in frames(self.rfile):
                take(message)

    with (
        _serving(address, "--syslog", lambda: _Udp(address, Datagram)),
        _serving(address, "--syslog", lambda: _Tcp(address, Stream, MOST_SYSLOG_CONNECTIONS)),
    ):
        yield


@contextmanager
def http(address: Address, receiver: Receiver, metrics: Callable[[], bytes]) -> Iterator[None]:
    handler = type("Handler", (_Http,), {"receiver": receiver, "metrics": staticmethod(metrics)})
    with _serving(address, "--listen", lambda: _Tcp(address, handler, MOST_HTTP_CONNECTIONS)):
        yield


class _Http(BaseHTTPRequestHandler):
    receiver: Receiver
    metrics: Callable[[], bytes]
    timeout = 30

    def do_GET(self) -> None:
        if self.path.partition("?")[0] != "/metrics":
            return self._refuse_path()
        try:
            return self._answer(HTTPStatus.OK, self.metrics(), CONTENT_TYPE_PLAIN_0_0_4)
        except RepairError as error:
            # A failed scrape raises an alert, where a page without hosts would look healthy.
            return self._answer(HTTPStatus.SERVICE_UNAVAILABLE, str(error).encode())

    def do_POST(self) -> None:
        if self.path.partition("?")[0] != "/alerts":
            return self._refuse_path()
        try:
            if not 0 <= (length := int(self.headers.get("Content-Length", ""))) <= LONGEST_WEBHOOK:
                return self._answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, b"The limit is 4 MiB. Set max_alerts.")
            hosts = hosts_in_alerts(self.rfile.read(length), self.receiver.roster)
        except ValueError:
            self.receiver.hint("alertmanager", None)
            return self._answer(HTTPStatus.BAD_REQUEST, b"This is not an Alertmanager webhook.")
        for host in hosts:
            self.receiver.hint("alertmanager", host)
        return self._answer(HTTPStatus.OK, b"")

    def _refuse_path(self) -> None:
        self._answer(HTTPStatus.NOT_FOUND, b"There are GET /metrics and POST /alerts.")

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Junk must not fill the journal."""


@contextmanager
def _serving(address: Address, option: str, bind: Callable[[], socketserver.BaseServer]) -> Iterator[None]:
    try:
        server = bind()
    except OSError as error:
        raise InputError(f"Cannot listen on {address}: {error.strerror}. Choose another with {option}.") from None
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
