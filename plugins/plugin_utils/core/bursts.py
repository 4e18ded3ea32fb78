"""Many faults at once: incidents on a shared dependency, and the circuit breaker."""

import math
from collections import defaultdict

from .case import Case
from .fleet import Fleet
from .records import HostRecord, SharedIncident, Stop
from .tracking import EVERYWHERE
from .values import show_duration

BREAKER_SHARE = 0.002
_NARROWEST_FIRST = ("mount", "switch", "rack", "rail", "change", "subnet", "fleet")


def correlate(fleet: Fleet) -> None:
    """Keep one incident for each dependency under which several hosts gained the same fault together."""
    onsets: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for host in fleet.troubled:
        for fault in host.faults.values():
            if fault.severity.quarantines and not fault.old and fault.clear_since is None:
                for domain in fault.domains:
                    onsets[fault.name, domain][host.name] = fault.first_seen
    # A check that condemns most of the fleet is more likely wrong than the fleet. With an action, it opens the breaker.
    for name, domain in list(onsets):
        if domain == EVERYWHERE and 2 * len(onsets[name, domain]) <= len(fleet.members):
            del onsets[name, domain]

    for shared in list(fleet.record.shared):
        shared.hosts = sorted(onsets.get((shared.fault, shared.domain), ()))
        if len(shared.hosts) < 2:
            fleet.record.shared.remove(shared)
            fleet.draft.log(
                "shared_end", f"{shared.fault} is no longer common to {shared.domain}.", domain=shared.domain
            )

    explained = {(shared.fault, host) for shared in fleet.record.shared for host in shared.hosts}
    for (name, domain), hosts in sorted(onsets.items(), key=lambda item: (-len(item[1]), _breadth(item[0][1]))):
        if _burst(fleet, sorted(at for host, at in hosts.items() if (name, host) not in explained)):
            explained.update((name, host) for host in hosts)
            fleet.record.shared.append(shared := SharedIncident(name, domain, sorted(hosts), fleet.draft.now))
            fleet.draft.log("page", describe(shared), code="shared", domain=domain, hosts=shared.hosts)


def describe(shared: SharedIncident) -> str:
    kind, _, name = shared.domain.partition(":")
    if shared.domain == EVERYWHERE:
        return (
            f"{shared.fault} shows on {len(shared.hosts)} hosts, most of the fleet. The check itself may be at fault."
        )
    cause = f"the change '{name}'" if kind == "change" else f"{kind} {name}"
    return f"{len(shared.hosts)} hosts with {shared.fault} have {cause} in common, so their repairs are held."


def shared_incident(fleet: Fleet, host: HostRecord) -> SharedIncident | None:
    return next((shared for shared in fleet.record.shared if host.name in shared.hosts), None)


def _breadth(domain: str) -> int:
    return _NARROWEST_FIRST.index(domain.partition(":")[0])


def _burst(fleet: Fleet, times: list[float]) -> bool:
    later = times[fleet.policy.shared_hosts - 1 :]
    return any(last - first <= fleet.policy.burst_window for first, last in zip(times, later, strict=False))


def count_onset(case: Case) -> None:
    """Each incident counts once, when it first calls for a repair."""
    incident = case.record.incident
    if incident and not incident.counted:
        incident.counted = any(fault.needs_repair and not fault.old for fault in case.record.live_faults)
        if incident.counted:
            case.fleet.record.onsets[case.record.name] = case.now


def check_breaker(fleet: Fleet) -> None:
    record, policy, now = fleet.record, fleet.policy, fleet.draft.now
    record.onsets = {host: at for host, at in record.onsets.items() if now - at <= policy.burst_window}
    if record.breaker or len(record.onsets) < policy.breaker_hosts:
        return
    # A failed switch or mount explains its hosts. A change may yet reach every other host, so it still counts.
    changes = [shared for shared in record.shared if shared.domain.startswith("change:")]
    explained = {host for shared in record.shared if shared not in changes for host in shared.hosts}
    hosts = sorted(record.onsets.keys() - explained)
    if len(hosts) >= max(policy.breaker_hosts, math.ceil(BREAKER_SHARE * len(fleet.members))):
        reason = f"{len(hosts)} hosts gained faults that call for repair within {show_duration(policy.burst_window)}."
        record.breaker = Stop("gpufleet", now, " ".join([reason, *map(describe, changes)]))
        fleet.draft.log(
            "page",
            f"The circuit breaker is open, and unattended repairs have stopped. {record.breaker.reason}",
            code="breaker",
            hosts=hosts,
        )
