"""The rounds of a cross-host test. They last for one run, so what passes between its tasks is kept in files."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from ..core import fabric
from ..core.evidence import Evidence
from ..core.fabric import TOOL, Group
from ..core.pairing import Pair, next_round
from ..core.records import Memory
from ..core.states import State
from ..core.steps import Report, Task
from ..passes import Pass
from ..spool import plain
from .base import FleetStage, Result, Stage, nothing_due

SECONDS = 10
# What the client may wait for its server, and what each port needs on top of its writing.
_TO_MEET, _TO_SET_UP = 90, 10

_Kept = TypeVar("_Kept")


@dataclass
class Rounds:
    groups: list[Group]
    began_at: float
    left_alone: dict[str, str] = field(default_factory=dict)
    count: int = 0


@dataclass
class End:
    """One host's part in a round."""

    arguments: dict[str, Any]
    seconds: float
    job: str = ""
    started_at: float = 0
    report: Report | None = None


class Note(Generic[_Kept]):
    def __init__(self, stage: Stage, kind: type[_Kept], host: str = "") -> None:
        self._file = stage.spool.file(host, kind.__name__)
        self._adapter = TypeAdapter(kind)

    def put(self, value: _Kept) -> None:
        self._file.write_bytes(self._adapter.dump_json(value))

    def take(self) -> _Kept | None:
        if not self._file.exists():
            return None
        value = self._adapter.validate_json(self._file.read_bytes())
        self._file.unlink()
        return value


class RoundStage(FleetStage):
    """`ends` lists, for each host of the play, the hosts on which it starts the next round."""

    def perform(self) -> Result:
        rounds = Note(self, Rounds).take()
        return self.advance(rounds) if rounds else nothing_due(Task.CROSS_HOST)

    def group(self, model: str, hosts: Iterable[str], only: str = "") -> Group:
        memories = self.store.memories(hosts := list(hosts))
        ports = (fabric.ports_of(host, memories.get(host, Memory()), self.policy_of(host)) for host in hosts)
        return Group(model, [port for own in ports for port in own], only)

    def advance(self, rounds: Rounds) -> Result:
        this_pass = self.begin({host for group in rounds.groups for host in (*group.hosts, group.only) if host})
        for group in rounds.groups:
            for pair in group.pairs:
                ends = {host: self._report_of(host) for host in (pair.server, pair.client)}
                group.results += fabric.measure(group, pair, ends, this_pass.policies[group.only or pair.client])
        away = self._no_longer_free(this_pass, rounds)
        ends_of: dict[str, list[str]] = {}
        for group in rounds.groups:
            is_due = group.only not in rounds.left_alone
            group.pairs = next_round(group.ports, group.results, group.only, away) if is_due else []
            for pair in group.pairs:
                self._prepare(this_pass, pair)
                away |= {pair.server, pair.client}
                ends_of.setdefault(group.only or pair.client, []).extend((pair.server, pair.client))
        if not ends_of:
            return self._conclude(this_pass, rounds)
        rounds.count += 1
        Note(self, Rounds).put(rounds)
        return {"ends": ends_of}

    def _no_longer_free(self, this_pass: Pass, rounds: Rounds) -> set[str]:
        """The scheduler is asked before each round, since a peer stays open to jobs."""
        records = this_pass.decide({host: Evidence() for host in this_pass.policies}).records.hosts
        validated = {group.only for group in rounds.groups}
        for host in this_pass.policies:
            record = records[host]
            if host not in validated:
                why = fabric.why_not_free(record)
            else:
                due = record.state is State.VALIDATING and any(step.task is Task.CROSS_HOST for step in record.steps)
                why = "" if due else "Its test is no longer due."
            rounds.left_alone.update({host: why} if why else {})
        return set(rounds.left_alone)

    def _prepare(self, this_pass: Pass, pair: Pair) -> None:
        server, client = (this_pass.policies[host] for host in (pair.server, pair.client))
        own = server.test_options.get(TOOL) or {}
        address = own.get("server") or self.variables["hostvars"][pair.server].get("ansible_host", pair.server)
        # The two ends must agree on these.
        shared = {"seconds": own.get("seconds", SECONDS), "tcp_port": own.get("tcp_port", 18515), "device": pair.ports}
        seconds = len(pair.ports) * float(shared["seconds"])
        deadline = seconds + len(pair.ports) * _TO_SET_UP + _TO_MEET
        for host, policy, meets in ((pair.server, server, None), (pair.client, client, str(address))):
            options = {**(policy.test_options.get(TOOL) or {}), **shared, "server": meets}
            arguments = {"tests": [TOOL], TOOL: options, "root": policy.host_root, "deadline": deadline}
            Note(self, End, host).put(End(plain(arguments), seconds))

    def _report_of(self, host: str) -> Report:
        end = Note(self, End, host).take()
        return (end and end.report) or Report(Task.CROSS_HOST, 0, "its end was not run.")

    def _conclude(self, this_pass: Pass, rounds: Rounds) -> Result:
        reports = {}
        for group in rounds.groups:
            results = fabric.results_by_host(group)
            for host in [group.only] if group.only else group.hosts:
                if host not in rounds.left_alone or not group.only:
                    error = "" if results.get(host) else "it has no RDMA port that has been up"
                    reports[host] = Report(
                        Task.CROSS_HOST, rounds.began_at, error, results=tuple(results.get(host, ()))
                    )
        this_pass.decide({host: Evidence(reports=[report]) for host, report in reports.items()})
        among_themselves = [group for group in rounds.groups if not group.only]
        if len(among_themselves) < len(rounds.groups):
            return {"ends": {}}
        return {"ends": {}, "report": plain(fabric.summarise(among_themselves, rounds.left_alone, rounds.count))}
