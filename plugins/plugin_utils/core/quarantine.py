"""Taking a host out of service, and keeping it out."""

from .actions import Action
from .case import Case
from .draft import Draft
from .exclusion import only_devices
from .fleet import Fleet
from .incident import labels
from .permission import CONSENT, Question, permit, withdraw_all
from .records import REPAIR_MEMORY, HostRecord
from .states import State
from .steps import Report, Task
from .tracking import NEW_HARDWARE


def quarantine(case: Case) -> None:
    """Take a host that is open to work out of service, if the cap or a person allows."""
    record = case.record
    if by := _quarantined_by(case):
        reason = labels(record.live_faults)
        enter_quarantine(case.draft, record, f"{reason} calls for quarantine.")
        first_evidence = min(fault.first_seen for fault in record.live_faults)
        case.log_action(Action.QUARANTINE, by, f"Quarantine for {reason}.", cause=reason, first_evidence=first_evidence)
        case.incident.was_closed = bool(case.node and case.node.closed and not case.node.ours)
        case.incident.unattended = by == CONSENT
        if case.incident.unattended:
            case.fleet.quarantined_unattended.add(record.name)


def enter_quarantine(draft: Draft, record: HostRecord, reason: str) -> None:
    draft.move(record, State.QUARANTINED, reason)
    assert record.incident
    incident = record.incident
    incident.quarantined_at, incident.requests = draft.now, []
    incident.blocked_at = incident.validation = incident.restored_at = None
    record.quarantines = (*(at for at in record.quarantines if at > draft.now - REPAIR_MEMORY), draft.now)


def _quarantined_by(case: Case) -> str:
    fleet = case.fleet
    cap = fleet.policy.max_quarantined.of(len(fleet.members), at_least=2)
    denied = any(request.denied for request in case.incident.requests)
    if len(fleet.quarantined_unattended) < cap and not denied:
        return CONSENT
    objection = f"gpufleet_max_quarantined allows {cap} hosts in quarantine unattended"
    allowed = permit(case, Question(Action.QUARANTINE, quiet=True), possible=True, objection=objection)
    return allowed.by if allowed else ""


def page_over_cap(fleet: Fleet) -> None:
    """The hosts that the cap keeps in service share one page."""
    waiting = sorted(host.name for host in fleet.troubled if any(request.quiet for request in host.open_requests))
    if waiting and not fleet.record.over_cap:
        summary = f"The quarantine cap is reached. Faulty, and still in service: {', '.join(waiting[:20])}"
        fleet.draft.log("page", summary + (", and more." if waiting[20:] else "."), code="cap", hosts=waiting)
    fleet.record.over_cap = bool(waiting)


def when_quarantined(case: Case) -> None:
    incident, record = case.incident, case.record
    if only_devices(case) or not stays_closed(case):
        return
    # These call for tests and no repair, so from here on they are only among the incident's causes.
    incident.new_hardware |= any(fault.name == NEW_HARDWARE for fault in record.faults.values())
    record.faults = {key: f for key, f in record.faults.items() if not (f.name == NEW_HARDWARE or f.restarted)}
    if incident.causes or not incident.held_by:
        case.move(State.EVACUATING, "New work is blocked.")
    else:
        case.hold("held", f"{incident.held_by} quarantined it by hand.", waits_for=incident.held_by)


def when_retired(case: Case) -> None:
    # Its replacement registers as a new, open node. That is no person's doing.
    case.incident.owns_block = False
    if case.incident.blocked_at is None or (case.node and not case.node.closed):
        stays_closed(case)
    case.hold("retired", "It is out for RMA, until `gpufleet serviced`.", waits_for="hardware")


def stays_closed(case: Case) -> bool:
    """Whether the scheduler has just shown that no new work lands here. If not, close the node or say why not."""
    incident, node = case.incident, case.node
    if case.policy.scheduler == "none":
        return True
    if node is None:
        _hold_for_the_scheduler(case)
        return False
    if incident.blocked_at is None or (not node.closed and not incident.owns_block):
        reason = labels(incident.causes.values())
        if incident.block_error:
            case.page("block", f"It is faulty, and still open to work: {incident.block_error}", waits_for="platform")
        case.do(Task.CORDON, reason or f"Quarantined by {incident.held_by or 'hand'}")
        return False
    if not node.closed and node.at < incident.blocked_at:
        case.hold("scheduler", "This view of the node is older than its block.", waits_for="the next sweep")
        return False
    _note_conflict(case, opened=not node.closed)
    return node.closed


def _hold_for_the_scheduler(case: Case) -> None:
    cause = case.evidence.node.error if case.evidence.node else "it was not asked"
    reason = f"The scheduler's view is unknown: {cause.rstrip('.')}."
    if case.evidence.node and case.fleet.scheduler_answers:
        advice = "If the node is gone for good, take it out of the inventory, and run `gpufleet forget`."
        case.hold("scheduler", f"{reason} {advice}", waits_for="platform")
    else:
        case.hold("scheduler", reason, waits_for="the scheduler")


def _note_conflict(case: Case, opened: bool) -> None:
    incident = case.incident
    if opened:
        withdraw_all(case, "someone opened the node")
        incident.emergency = None
        reason = (
            "Someone opened the node during its quarantine, so its evacuation and repair are cancelled. "
            "Close it again with `gpufleet quarantine`, or end the incident with `gpufleet release`."
        )
        case.page("conflict", reason, waits_for="platform")
    elif incident.conflict:
        incident.paged.remove("conflict")
        case.log("blocked", "The node is closed again.")
    incident.conflict = opened


def blocked(case: Case, report: Report) -> None:
    incident, node = case.incident, case.node
    if report.error or node is None or not node.closed:
        incident.block_error = report.error or "the scheduler does not show the block"
        return
    incident.block_error = ""
    incident.blocked_at, incident.owns_block = case.now, node.ours
    incident.work_kinds = tuple(dict.fromkeys(workload.kind for workload in node.work))
    first_signal = min((fault.first_seen for fault in incident.causes.values()), default=case.now)
    late = [workload.name for workload in node.work if (workload.started_at or 0) > first_signal]
    bypass = [f"{workload.name} ({workload.bypass})" for workload in node.work if workload.bypass]
    notes = [
        "No new work is placed on the node.",
        node.theirs and f"Someone else's marks are on it too: {node.theirs}.",
        late and f"Landed after the first signal: {', '.join(late)}.",
        bypass and f"Can get past the block: {', '.join(bypass)}.",
    ]
    summary = " ".join(note for note in notes if isinstance(note, str) and note)
    case.log("blocked", summary, late=late, bypass=bypass, residents=list(node.residents))
