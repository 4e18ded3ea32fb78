"""Which hosts to test against each other next, and what the results so far prove.

A pass clears both ends and all between them. A miss proves little, so a host is blamed only for two misses with cleared
hosts on its own switch: nothing else is then left to blame. Uplinks are found in the same way, one level up.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import product

from .steps import Verdict

# A speed that misses is measured once more.
TWICE = 2
# While nothing on a switch has passed, each of its hosts tries this many partners.
TRIES = 3
# With fewer hosts than this, a bad switch is no likelier than bad hosts.
TO_BLAME_A_SWITCH = 3


@dataclass(frozen=True, slots=True)
class Port:
    """Only ports of one name and rate are paired. Those with no known switch count as sharing one."""

    host: str
    name: str
    rate: float
    switch: str = ""


@dataclass(frozen=True, slots=True)
class Pair:
    server: str
    client: str
    ports: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Measurement:
    hosts: tuple[str, str]
    """The server, and the client that wrote to it."""
    port: str
    verdict: Verdict
    """`error` if the test did not run, which says nothing about the network."""
    speed: float | None = None
    detail: str = ""


class Kind(StrEnum):
    HOST = "host"
    SWITCH = "switch"
    UPLINK = "uplink"
    PATH = "path"
    UNCLEAR = "unclear"
    UNTESTED = "untested"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Kind
    port: str
    hosts: tuple[str, ...] = ()
    """Those that did not pass."""
    switches: tuple[str, ...] = ()


def next_round(
    ports: Sequence[Port], results: Sequence[Measurement], only: str = "", away: Collection[str] = ()
) -> list[Pair]:
    """Pairs with no host in common, or none when nothing more can be learnt. With `only`, learnt of that host."""
    pairs: dict[tuple[str, str], list[str]] = {}
    placed: dict[str, tuple[str, str]] = {}
    for lane in _lanes(ports, results):
        for choices in lane.wishes(only):
            for one, other in choices:
                if one not in placed and other not in placed and one not in away and other not in away:
                    placed[one] = placed[other] = (one, other)
                if one in placed and other in placed[one]:
                    pairs.setdefault(placed[one], []).append(lane.name)
                    break
    # Two hosts that meet again change ends, or a peer that is slow only in one direction could get the other blamed.
    last = {frozenset(each.hosts): each.hosts for each in results}
    ends = {hosts: last[frozenset(hosts)][::-1] if frozenset(hosts) in last else hosts for hosts in pairs}
    return [Pair(*ends[hosts], tuple(dict.fromkeys(names))) for hosts, names in pairs.items()]


def findings(ports: Sequence[Port], results: Sequence[Measurement]) -> list[Finding]:
    """Each port that has not passed is in exactly one."""
    return [finding for lane in _lanes(ports, results) for finding in lane.findings()]


class _Level:
    """Things that are tested in pairs, each in a group: hosts on their switches, or switches under the spine."""

    def __init__(self, group_of: Mapping[str, str], meetings: Iterable[tuple[str, str, Verdict]]) -> None:
        self.group_of = group_of
        self.groups: dict[str, list[str]] = defaultdict(list)
        for name, group in group_of.items():
            self.groups[group].append(name)
        self.met: dict[Verdict, dict[str, Counter[str]]] = {verdict: defaultdict(Counter) for verdict in Verdict}
        for one, other, verdict in meetings:
            self.met[verdict][one][other] += 1
            self.met[verdict][other][one] += 1
        self.misses = self.met[Verdict.FAIL]
        self.cleared = dict.fromkeys(name for name in group_of if name in self.met[Verdict.PASS])

    def is_bad(self, name: str) -> bool:
        decisive = (self.misses[name][other] for other in self._neighbours(name) if other in self.cleared)
        return name not in self.cleared and sum(decisive) >= TWICE

    def partners(self, name: str) -> Iterator[str]:
        """Those of which any one would tell the most about it. None once it is settled, or nothing can settle it."""
        misses, void = self.misses[name], self.met[Verdict.ERROR][name]
        if name in self.cleared or self.is_bad(name) or void.total() >= TWICE:
            return
        near = [other for other in self._neighbours(name) if other not in void]
        if sound := [other for other in near if other in self.cleared]:
            yield from [other for other in sound if other not in misses] or sound
            return
        # A neighbour comes first. After a miss, a cleared outsider does, which can pass even if every neighbour is bad.
        kinds: list[Iterable[str]] = [self.cleared] if misses and self.cleared.keys().isdisjoint(misses) else []
        kinds += [near, self.cleared, self.group_of] if misses.total() < TRIES else []
        for kind in kinds:
            untried = (other for other in kind if other != name and other not in misses and other not in void)
            if first := next(untried, None):
                yield first
                yield from untried
                return
        if misses.total() < TWICE:
            yield from (other for other in misses if other not in void)

    def _neighbours(self, name: str) -> list[str]:
        return [other for other in self.groups[self.group_of[name]] if other != name]


class _Lane:
    """The same port on every host."""

    def __init__(self, name: str, switch_of: Mapping[str, str], results: Sequence[Measurement]) -> None:
        self.name = name
        own = [(*each.hosts, each.verdict) for each in results if each.port == name and each.hosts[0] in switch_of]
        self.hosts = _Level(switch_of, own)
        self.sound: dict[str, list[str]] = defaultdict(list)
        for host in self.hosts.cleared:
            self.sound[switch_of[host]].append(host)
        # Only what goes between two cleared hosts says anything about the way between their switches.
        across = (
            (switch_of[one], switch_of[other], verdict)
            for one, other, verdict in own
            if len({switch_of[one], switch_of[other]} - {""}) == 2 and {one, other} <= self.hosts.cleared.keys()
        )
        self.switches = _Level(dict.fromkeys(filter(None, self.sound), "spine"), across)

    def wishes(self, only: str) -> Iterator[Iterable[tuple[str, str]]]:
        """For each open question, the pairs of which any one would help."""
        hosts = list(self.hosts.group_of)
        if only:
            is_open = only in hosts and only not in self.hosts.cleared and not self.hosts.is_bad(only)
            hosts = [] if not is_open else [only, *hosts] if self.hosts.misses[only] else [only]
        for host in hosts:
            yield ((host, other) for other in self.hosts.partners(host))
        if not only:
            for switch in self.switches.group_of:
                yield self._across(switch, self.switches.partners(switch))
            for one, other, misses in self._doubtful_paths():
                if misses < TWICE and other not in self.switches.met[Verdict.ERROR][one]:
                    yield self._across(one, [other])

    def findings(self) -> Iterator[Finding]:
        hosts = self.hosts
        for switch, members in hosts.groups.items():
            rest = [host for host in members if host not in hosts.cleared]
            yield from (Finding(Kind.HOST, self.name, (host,), (switch,)) for host in rest if hosts.is_bad(host))
            if untested := tuple(host for host in rest if not hosts.misses[host]):
                yield Finding(Kind.UNTESTED, self.name, untested, (switch,))
            if slow := tuple(host for host in rest if hosts.misses[host] and not hosts.is_bad(host)):
                proved = sum(hosts.misses[host].total() >= TWICE for host in slow) >= TO_BLAME_A_SWITCH
                blamed = proved and switch and switch not in self.sound
                yield Finding(Kind.SWITCH if blamed else Kind.UNCLEAR, self.name, slow, (switch,))
        for switch in filter(self.switches.is_bad, self.switches.group_of):
            yield Finding(Kind.UPLINK, self.name, switches=(switch,))
        for one, other, misses in self._doubtful_paths():
            yield Finding(Kind.PATH if misses >= TWICE else Kind.UNCLEAR, self.name, switches=(one, other))

    def _across(self, switch: str, others: Iterable[str]) -> Iterator[tuple[str, str]]:
        return (pair for other in others for pair in product(self.sound[switch], self.sound[other]))

    def _doubtful_paths(self) -> list[tuple[str, str, int]]:
        """Those that have missed and never passed, where no bad uplink explains it."""
        level = self.switches
        return [
            (one, other, misses)
            for one in level.group_of
            for other, misses in level.misses[one].items()
            if one < other and other not in level.met[Verdict.PASS][one]
            if not (level.is_bad(one) or level.is_bad(other))
        ]


def _lanes(ports: Sequence[Port], results: Sequence[Measurement]) -> list[_Lane]:
    switches: dict[tuple[str, float], dict[str, str]] = defaultdict(dict)
    for port in ports:
        switches[port.name, port.rate][port.host] = port.switch
    return [_Lane(name, switch_of, results) for (name, _), switch_of in switches.items()]
