"""From signals to faults: what persists, what has recovered, and what a reboot cleared."""

from collections.abc import Collection, Iterable
from dataclasses import asdict

from .actions import REPAIRS, Action, heaviest
from .case import Case
from .evidence import BMC
from .faults.examine import make_signal
from .faults.model import Severity, Signal
from .incident import Fault
from .states import IN_QUARANTINE, State
from .values import DAY, HOUR, MINUTE

UNREACHABLE, NEW_HARDWARE = "unreachable", "new_hardware"
# A repair or its validation failed. It has no consent of its own, and stands for the incident's causes.
UNCURED = "uncured"
# The dependency that every host has on the checks themselves.
EVERYWHERE = "fleet:all"
# How long a lone event keeps a host suspect, and how far before a host's first sweep an event is still news.
EVENT_LIFETIME = HOUR
# How long a host may serve on after an event, before only a probe or a test can still hold it against the host.
STALE_AFTER = DAY
CURED_BY_A_RESTART = tuple(action for action in REPAIRS if action is not Action.SERVICE)
# How lately the controller must have reached another host, to blame this one for its silence.
WITNESS_WITHIN = 5 * MINUTE


def follow(case: Case, signals: Iterable[Signal], answered: Collection[str], at: float) -> None:
    """Take in what the `answered` probes saw at that time. A probe without an answer clears nothing."""
    record = case.record
    seen = {_note(case, signal, at) for signal in signals if not _silenced(case, signal)}
    for key, fault in list(record.faults.items()):
        if key in seen or fault.event or fault.probe not in answered:
            continue
        fault.clear_since = at if fault.clear_since is None else fault.clear_since
        if at >= fault.clear_since + case.policy.recovery:
            close(case, key, "recovered")


def raise_event(case: Case, fault: str, summary: str) -> None:
    """Something that gpufleet itself has found."""
    follow(case, [make_signal(case.policy, fault, summary, "gpufleet", event=True)], (), case.now)


def confirm(case: Case) -> None:
    """Mark the faults that now call for quarantine, and forget lone events that led to nothing."""
    for key, fault in list(case.record.faults.items()):
        if fault.event and fault.severity.quarantines and (milder := _demoted(case, fault)):
            fault.severity, fault.action, fault.confirmed = milder, None, False
        if _is_stale(case, fault):
            fault.old, fault.confirmed, fault.seen_since = True, False, case.now
            case.log("evidence", f"{fault.label} has not come back for a day, so it no longer calls for quarantine.")
        if not fault.confirmed and fault.event and case.now >= fault.seen_since + EVENT_LIFETIME:
            del case.record.faults[key]
        elif fault.severity.quarantines and fault.clear_since is None:
            fault.confirmed = fault.confirmed or _calls_for_quarantine(case, key, fault)


def _is_stale(case: Case, fault: Fault) -> bool:
    """Only observing leaves a host in service unasked. One that the cap keeps there has a request, and waits on."""
    left_in_service = case.record.state is State.SUSPECT and not case.incident.requests
    passing = fault.event and fault.confirmed and fault.action in CURED_BY_A_RESTART
    return left_in_service and passing and case.now >= fault.last_seen + STALE_AFTER


def _demoted(case: Case, fault: Fault) -> Severity | None:
    """An event is reported once, so a later change of the policy reaches it only here."""
    setting = case.policy.xids.get(fault.xid or 0) or case.policy.faults.get(fault.name)
    return setting.severity if setting and setting.severity and not setting.severity.quarantines else None


def close(case: Case, key: str, how: str) -> None:
    fault = case.record.faults.pop(key)
    if fault.severity is not Severity.INFO:
        case.log("cleared", f"{fault.label} {how}.", fault=fault.name)


def close_events(
    case: Case, cured: Collection[Action | None], how: str, before: float | None = None, devices: Collection[str] = ()
) -> None:
    """No probe can show that an event is over. Only its repair does."""
    for key, fault in list(case.record.faults.items()):
        reached = (before is None or fault.last_seen <= before) and (not devices or fault.device in devices)
        if fault.event and fault.action in cured and reached and fault.name != NEW_HARDWARE:
            close(case, key, how)


def persists_at(case: Case, fault: Fault) -> float:
    """After a repair, drivers and links get time to come up."""
    validation = case.record.incident.validation if case.record.incident else None
    settled_at = validation.since + case.policy.settle if validation and validation.passed_at is None else 0
    return max(settled_at, fault.seen_since + case.policy.fault_class(fault.name).persistence)


def was_just_seen(case: Case, fault: Fault) -> bool:
    """A condition stays open while its probe gives no answer, but that is no ground for a repair."""
    record = case.record
    if fault.probe == BMC:  # It has a pace of its own.
        repaired_at = (attempt.finished_at or 0 for attempt in record.attempts)
        return fault.last_seen >= max(record.bmc_at or 0, case.now - HOUR, *repaired_at)
    return fault.event or fault.last_seen >= (record.reached_at or 0)


def _silenced(case: Case, signal: Signal) -> bool:
    silenced = case.record.silenced
    return max(silenced.get(signal.fault, 0), silenced.get(f"xid_{signal.xid}", 0)) > case.now


def _confirms_an_old_event(case: Case, signal: Signal) -> bool:
    alike = (f for f in case.record.faults.values() if (f.name, f.device) == (signal.fault, signal.device))
    return any(fault.event and fault.old for fault in alike)


def _is_old(case: Case, event: Signal, happened: float) -> bool:
    record, first_sweep = case.record, case.memory.first_examined_at
    if not event.earlier_boot:
        return first_sweep is not None and happened < first_sweep - EVENT_LIFETIME
    # A crash or a person's reboot that beats the sweep must not spare a host its tests. In quarantine it gets them.
    dealt_with = record.state in IN_QUARANTINE or any((a.finished_at or 0) >= happened for a in record.attempts)
    return dealt_with or event.age > EVENT_LIFETIME


def _note(case: Case, signal: Signal, at: float) -> str:
    key = f"{'event' if signal.event else 'condition'}/{signal.fault}/{signal.xid or ''}/{signal.device}"
    happened = at - signal.age
    old = _is_old(case, signal, happened) if signal.event else _confirms_an_old_event(case, signal)
    fault = case.record.faults.get(key)
    if fault is None or (signal.event and not old and (fault.old or (fault.restarted and not signal.earlier_boot))):
        case.record.faults[key] = _open(case, signal, at, old)
        return key
    if fault.event or fault.clear_since is not None:
        fault.seen_since = at
    if fault.event:
        fault.count += signal.count
    if not fault.event or signal.severity.rank >= fault.severity.rank:
        fault.confirmed &= signal.severity.quarantines
        fault.severity, fault.summary, fault.details = signal.severity, signal.summary, signal.details
        fault.action = heaviest((fault.action, signal.action)) if fault.event else signal.action
    fault.last_seen, fault.clear_since = max(fault.last_seen, happened), None
    return key


def _open(case: Case, signal: Signal, at: float, old: bool) -> Fault:
    kind, memory = case.policy.fault_class(signal.fault), case.memory
    near = (*signal.domains, *(f"change:{change}" for change in memory.changes))
    domains = [domain for domain in near if domain.partition(":")[0] in kind.shared]
    domains += [] if signal.action or signal.fault == NEW_HARDWARE else [EVERYWHERE]
    fault = Fault(
        name=signal.fault,
        summary=signal.summary,
        probe=signal.probe,
        severity=signal.severity,
        scope=kind.scope,
        first_seen=at - signal.age,
        last_seen=at - signal.age,
        seen_since=at,
        action=signal.action,
        device=signal.device,
        xid=signal.xid,
        event=signal.event,
        count=signal.count,
        old=old,
        restarted=signal.earlier_boot and signal.action in CURED_BY_A_RESTART,
        domains=tuple(domains),
        details=signal.details,
    )
    exposed = [workload.name for workload in case.node.work] if case.node else []
    exposed += [tenant.name for tenant in memory.tenants or () if not tenant.workload]
    context = {"boot_id": case.record.boot_id, "versions": memory.versions, "changes": list(memory.changes)}
    case.log("fault", signal.summary, fault=asdict(fault), exposed=exposed, **context)
    return fault


def _calls_for_quarantine(case: Case, key: str, fault: Fault) -> bool:
    if fault.event:
        return not fault.old
    if case.record.state is State.UNDER_REPAIR:
        return False
    if fault.name == UNREACHABLE and not _only_this_host_is_lost(case, fault):
        return False
    incident = case.record.incident
    came_back = bool(incident and incident.validation and incident.validation.passed_at and key in incident.causes)
    return came_back or fault.last_seen >= persists_at(case, fault)


def _only_this_host_is_lost(case: Case, fault: Fault) -> bool:
    """A controller that lost its network sees what a dead host looks like, so silence needs a witness."""
    scheduler_agrees = case.policy.scheduler == "none" or (case.node is not None and case.node.ready is not True)
    return scheduler_agrees and case.fleet.last_contact >= max(fault.seen_since, case.now - WITNESS_WITHIN)
