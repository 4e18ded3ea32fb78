"""Which hosts a syslog message or an Alertmanager webhook points at. Nothing else is taken from either."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from io import BufferedIOBase

from pydantic import BaseModel

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import SHAPES

LONGEST_MESSAGE = 8192
# The kernel's own lines are no longer than this.
_LONGEST_TEXT = 1024
# In order of trust: `instance` and `Hostname` may be those of an exporter's pod.
HOST_LABELS = ("host", "node", "kubernetes_node", "nodename", "hostname", "Hostname", "instance")

_HEADER = re.compile(
    r"""<\d{1,3}>(?:
        1\ \S+                                  # RFC 5424
        | [A-Za-z]{3}\ +\d{1,2}\ \d\d:\d\d:\d\d  # RFC 3164
        | \d{4}-\d\d-\d\dT\S+                   # RFC 3164 with a full time stamp, as rsyslog can forward it
    )\ (?P<host>\S{1,255})\ """,
    re.VERBOSE,
)
_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):\d+")


class Roster:
    """From the names that others have for a host to its name in the inventory. A name that fits two fits none."""

    def __init__(self, other_names: Mapping[str, Iterable[str]]) -> None:
        self.hosts = frozenset(other_names)
        full: dict[str, set[str]] = defaultdict(set)
        short: dict[str, set[str]] = defaultdict(set)
        for host, others in other_names.items():
            for name in map(str.lower, (host, *others)):
                full[name].add(host)
                short[_short(name)].add(host)
        unique = {name: min(hosts) for name, hosts in (short | full).items() if len(hosts) == 1}
        self._hosts = unique | {host.lower(): host for host in other_names}

    def find(self, name: str) -> str | None:
        name = name.lower().rstrip(".")
        return self._hosts.get(name) or self._hosts.get(_short(name))


def _short(name: str) -> str:
    is_address = name.rpartition(".")[2].isdigit()
    return name if is_address else name.partition(".")[0]


def host_in_syslog(message: bytes, roster: Roster) -> str | None:
    """The known host that sent it, if the message is of a kind that the kernel log's probe reads."""
    text = message.decode(errors="replace").lstrip()
    if not (header := _HEADER.match(text)) or not (host := roster.find(header["host"])):
        return None
    for shape in SHAPES:
        at = text.find(shape.marker)
        if at >= 0 and shape.pattern.search(text, max(0, at - _LONGEST_TEXT), at + _LONGEST_TEXT):
            return host
    return None


def frames(stream: BufferedIOBase) -> Iterator[bytes]:
    """The messages of a TCP stream, each after its length or before a line end (RFC 6587). Long ones are cut."""
    while first := stream.read(1):
        length = b""
        while first.isdigit() and len(length) < 6:
            length, first = length + first, stream.read(1)
        if length and first == b" ":
            yield stream.read(int(length))[:LONGEST_MESSAGE]
        elif first != b"\n":
            yield first + (rest := stream.readline(LONGEST_MESSAGE))
            while rest and not rest.endswith(b"\n"):
                rest = stream.readline(LONGEST_MESSAGE)


class Alert(BaseModel):
    status: str
    labels: dict[str, str]


class Webhook(BaseModel):
    alerts: list[Alert]


def hosts_in_alerts(body: bytes, roster: Roster) -> list[str | None]:
    """For each alert, the known host for which it fires. Raises ValueError unless it is Alertmanager's JSON."""
    return [
        _labelled(alert.labels, roster) if alert.status == "firing" else None
        for alert in Webhook.model_validate_json(body).alerts
    ]


def _labelled(labels: Mapping[str, str], roster: Roster) -> str | None:
    names = (labels[label] for label in HOST_LABELS if label in labels)
    bare = (found[1] or found[2] if (found := _PORT.fullmatch(name)) else name for name in names)
    return next(filter(None, map(roster.find, bare)), None)
