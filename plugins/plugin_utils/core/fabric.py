"""A cross-host test: what the two ends of a pair returned, and what the rounds add up to for each host."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from .expectations import judge_speed
from .pairing import Finding, Kind, Measurement, Pair, Port, findings
from .policy import Policy
from .records import HostRecord, Memory
from .states import IN_SERVICE
from .steps import Report, Result, Verdict
from .validation_settings import CROSS_HOST

TOOL, SPEED = "ib_write_bw", "rdma_write_Gbps"
_NAMED = 8

_MEANING = {
    Kind.HOST: "{hosts} is slow with sound hosts on its own switch.",
    Kind.SWITCH: "The switch {switches} is bad: no host on it reaches the mark ({hosts}).",
    Kind.UPLINK: "The uplink of the switch {switches} is bad: its hosts reach the mark only among themselves.",
    Kind.PATH: "The path between the switches {switches} is bad.",
    Kind.UNCLEAR: "It was slow at {place}, and a bad host cannot be told from a bad peer or path there.",
    Kind.UNTESTED: "{hosts} could not be tested.",
}


@dataclass(slots=True)
class Group:
    """Hosts of one model and zone, which are tested among themselves."""

    model: str
    ports: list[Port]
    only: str = ""
    """The host under validation, if the others are only its peers."""
    results: list[Measurement] = field(default_factory=list)
    pairs: list[Pair] = field(default_factory=list)
    """The round that is under way."""

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(port.host for port in self.ports))


def why_not_free(record: HostRecord) -> str:
    """Why a host may not be loaded with a test."""
    if record.state not in IN_SERVICE or record.live_faults:
        return f"It is {record.state}."
    if record.unchecked:
        return f"It could not be checked: {', '.join(record.unchecked)}."
    return "" if record.is_idle else "Its GPUs are in use."


def ports_of(host: str, memory: Memory, policy: Policy) -> list[Port]:
    """Those that should be up, each at the rate that it should have."""
    return [
        Port(host, name, policy.expected_rdma_rate or rate, policy.port_switches.get(name, policy.switch))
        for name, rate in memory.baseline.get("rdma", {}).items()
    ]


def measure(group: Group, pair: Pair, ends: Mapping[str, Report], policy: Policy) -> list[Measurement]:
    """The client's figure counts, and only if both ends ran: it may otherwise have met another run's server."""
    hosts = (pair.server, pair.client)
    rates = {port.name: port.rate for port in group.ports if port.host == pair.client}
    measured = []
    for port in pair.ports:
        server, client = (_on_port(ends[host], port) for host in hosts)
        speed = None if ends[pair.server].error else client.metrics.get(SPEED)
        if speed is not None and client.verdict is Verdict.PASS:
            judged = judge_speed(SPEED, speed, group.model, policy.speed_floors, None, (), line_rate=rates[port])
            measured.append(Measurement(hosts, port, judged.verdict, speed, judged.detail))
        elif client.verdict is Verdict.FAIL or client.metrics.get("completion_status"):
            measured.append(Measurement(hosts, port, Verdict.FAIL, speed, client.detail))
        else:
            said = zip(hosts, (server, client), strict=True)
            why = " ".join(f"On {host}: {end.detail}" for host, end in said if end.verdict is not Verdict.PASS)
            measured.append(Measurement(hosts, port, Verdict.ERROR, detail=why))
    return measured


def _on_port(end: Report, port: str) -> Result:
    lacking = Result(TOOL, Verdict.ERROR, end.error or "it gave no result.")
    return next((result for result in end.results if result.device in (port, "")), lacking)


def results_by_host(group: Group) -> dict[str, list[Result]]:
    """Only a host that is located fails. A bad peer or path leaves it unproved, which is an error."""
    found = {(host, each.port): each for each in findings(group.ports, group.results) for host in each.hosts}
    seen: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for each in group.results:
        for host in each.hosts:
            seen[host, each.port].append(each)
    results: dict[str, list[Result]] = defaultdict(list)
    for port in group.ports:
        results[port.host].append(_result(port, found.get((port.host, port.name)), seen[port.host, port.name]))
    return results


def _result(port: Port, finding: Finding | None, seen: Sequence[Measurement]) -> Result:
    if finding is None:
        verdict, meaning = Verdict.PASS, ""
    else:
        verdict, meaning = Verdict.FAIL if finding.kind is Kind.HOST else Verdict.ERROR, explain(finding)
    if not seen:
        return Result(CROSS_HOST, verdict, f"No idle host has this port at {port.rate:g} Gb/s to test with.", port.name)
    last = min(reversed(seen), key=lambda each: list(Verdict).index(each.verdict))
    peer = next(host for host in last.hosts if host != port.host)
    metrics = {SPEED: last.speed, "line_rate": port.rate}
    return Result(CROSS_HOST, verdict, f"{meaning} With {peer}: {last.detail}".strip(), port.name, metrics)


def explain(finding: Finding) -> str:
    hosts, switches = _some(finding.hosts), " and ".join(finding.switches)
    return _MEANING[finding.kind].format(hosts=hosts, switches=switches, place=hosts or switches)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if names[_NAMED:] else "")


def summarise(groups: Iterable[Group], left_alone: Mapping[str, str], rounds: int) -> dict[str, object]:
    """For people and scripts. A fabric of which nothing was tested is not sound."""
    rows, passed = [], []
    for group in groups:
        results = results_by_host(group)
        passed += [host for host, own in results.items() if all(each.verdict is Verdict.PASS for each in own)]
        for finding in findings(group.ports, group.results):
            evidence = (r.detail for host in finding.hosts for r in results[host] if r.device == finding.port)
            where = {"port": finding.port, "hosts": finding.hosts, "switches": finding.switches}
            rows.append({"kind": finding.kind, **where, "detail": next(evidence, explain(finding))})
    reasons: dict[str, list[str]] = defaultdict(list)
    for host, why in left_alone.items():
        reasons[why].append(host)
    lines = [
        f"Hosts that passed: {len(passed)}. Rounds: {rounds}.",
        *(f"{row['port']}: {row['detail']}" for row in rows),
        *(f"Left alone: {_some(hosts)}. {why}" for why, hosts in reasons.items()),
    ]
    report = {"sound": bool(passed) and not rows, "rounds": rounds, "passed": passed, "findings": rows}
    return {**report, "left_alone": dict(left_alone), "lines": lines}
