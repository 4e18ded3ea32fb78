"""decide(evidence, records, policy, now) -> plan. Every decision of a pass, with no I/O and no clock."""

from collections.abc import Callable, Mapping

from . import (
    attempts,
    bmc,
    burn_in,
    bursts,
    exclusion,
    intake,
    leavers,
    moves,
    quarantine,
    repair,
    restoration,
    suspicion,
    tracking,
    trials,
    validation,
)
from .actions import REPAIRS
from .case import Case
from .draft import Draft, Plan
from .evidence import Evidence
from .fleet import Fleet
from .policy import Policy, agreed
from .records import HostRecord, Records
from .states import State
from .steps import Hold, Report, Task
from .values import MINUTE

_WHEN: dict[State, Callable[[Case], None]] = {
    State.ELIGIBLE: suspicion.when_eligible,
    State.SUSPECT: suspicion.when_suspect,
    State.QUARANTINED: quarantine.when_quarantined,
    State.EVACUATING: repair.before_repair,
    State.AWAITING_APPROVAL: repair.before_repair,
    State.UNDER_REPAIR: attempts.when_under_repair,
    State.VALIDATING: validation.when_validating,
    State.RESTORED: restoration.when_restored,
    State.RETIRED: quarantine.when_retired,
}

_REPORTED: dict[Task, Callable[[Case, Report], None]] = {
    Task.CORDON: quarantine.blocked,
    Task.EXCLUDE: exclusion.reported,
    **dict.fromkeys((Task.EVACUATE, Task.VERIFY_CHECKPOINT, Task.STOP_PROCESSES), moves.moved),
    Task.SAVE_LOGS: repair.logs_saved,
    **dict.fromkeys((*map(Task, REPAIRS), Task.POLL), attempts.reported),
    Task.CHECK_TOOLS: trials.tools_checked,
    **dict.fromkeys((Task.VALIDATE, Task.CROSS_HOST, Task.CANARY), trials.tested),
    Task.BURN_IN: burn_in.reported,
    Task.RESTORE: restoration.unblocked,
}

# These pass the gate only with a look at the host from just before.
NEED_A_FRESH_LOOK = frozenset({*map(Task, REPAIRS), Task.STOP_PROCESSES, Task.VALIDATE, Task.CANARY, Task.RESTORE})
LOOK_LASTS = 3 * MINUTE
# These have events of their own, or say nothing that the state does not.
_UNLOGGED_HOLDS = frozenset(
    {
        "approval",
        "denied",
        "repair",
        "conflict",
        "investigate",
        "untested",
        "service",
        "block",
        "unblock",
        "no_scheduler",
        "missing_tools",
    }
)
# These often pass by themselves. One that lasts needs a person, who has not been told.
_STUCK_HOLDS = frozenset({"scheduler", "unknown", "work_unknown", "logs", "no_answer"})
STUCK_AFTER = 30 * MINUTE


def decide(evidence: Mapping[str, Evidence], records: Records, policy: Mapping[str, Policy], now: float) -> Plan:
    """Move each host that has evidence as far as it can go. The arguments are left as they were."""
    draft = Draft(records, now)
    if not evidence:
        return draft.plan
    fleet = Fleet(draft, agreed({host: policy[host] for host in evidence}))
    fleet.record.gpu_hour_cost = fleet.policy.gpu_hour_cost
    # A quick look with some other inventory must not let everyone approve.
    if "approvers" in fleet.policy.model_fields_set:
        fleet.record.approvers = fleet.policy.approvers
    cases = [Case(host, seen, policy[host], fleet) for host, seen in evidence.items()]
    for case in cases:
        intake.take_in(case)

    leavers.notice_leavers(fleet, evidence)
    stand_in = leavers.stand_in(fleet, cases)
    open_cases = [case for case in cases if case is stand_in or _needs_deciding(case.record)]
    for case in open_cases:
        tracking.confirm(case)
        suspicion.when_eligible(case)
        bursts.count_onset(case)
    bursts.correlate(fleet)
    bursts.check_breaker(fleet)

    for case in sorted(open_cases, key=_worst_first):
        _reconcile(case, case is stand_in)
        draft.plan.steps += case.record.steps
        draft.plan.holds += case.record.holds
    quarantine.page_over_cap(fleet)
    fleet.sample_capacity()
    draft.plan.bmc_due = bmc.due(cases)
    return draft.plan


def _needs_deciding(record: HostRecord) -> bool:
    return (record.is_open or bool(record.steps)) and record.left_at is None


def _worst_first(case: Case) -> tuple[bool, int, float]:
    """After the repairs under way, since one that ends frees its slot."""
    faults = case.record.live_faults
    severity = max((fault.severity.rank for fault in faults), default=0)
    return case.record.state is not State.UNDER_REPAIR, -severity, min((f.first_seen for f in faults), default=0)


def _reconcile(case: Case, stands_in: bool) -> None:
    earlier = case.record.holds
    for report in case.evidence.reports:
        if case.record.incident and report.task in _REPORTED:
            _REPORTED[report.task](case, report)
    _advance(case)
    if stands_in and case.record.incident is None:
        leavers.undo_leftovers(case)
    if _claim(case):
        _advance(case)
    _log_new_holds(case, earlier)
    if case.record.incident:
        _page_if_stuck(case)


def _advance(case: Case) -> None:
    record, state = case.record, None
    while record.state is not state:
        state, record.steps, record.holds, case.intents = record.state, [], [], {}
        if record.incident:
            causes = {key: fault for key, fault in record.faults.items() if fault.confirmed and key != tracking.UNCURED}
            record.incident.causes.update(causes)
        _WHEN[state](case)
    if record.incident:
        moves.tidy(case)
        burn_in.stop_if_overtaken(case)
        trials.check_tools(case)
    if asked := [request.action for request in record.open_requests if not request.quiet]:
        case.do(Task.ASK, f"Asks for approval of {', '.join(dict.fromkeys(asked))}.")


def _claim(case: Case) -> bool:
    """The gate: a step is carried out only if it is still the plan, on evidence from this moment."""
    task = case.evidence.claim
    step = next((step for step in case.record.steps if step.task is task), None)
    if step is None or (task in NEED_A_FRESH_LOOK and not _just_looked(case)):
        return False
    case.draft.plan.claimed.append(step)
    if intent := case.intents.get(step.task):
        intent()
    return True


def _just_looked(case: Case) -> bool:
    """A controller that stalled on its way to the gate must look again."""
    collection, node = case.evidence.collection, case.evidence.node
    host_seen = collection is not None and case.now - collection.at <= case.policy.probe_deadline + LOOK_LASTS
    return host_seen and (node is None or case.now - node.at <= LOOK_LASTS)


def _log_new_holds(case: Case, earlier: list[Hold]) -> None:
    known = {hold.code for hold in earlier} | _UNLOGGED_HOLDS
    for hold in case.record.holds:
        if hold.code not in known:
            case.log("hold", hold.reason, code=hold.code, until=hold.until)


def _page_if_stuck(case: Case) -> None:
    incident = case.incident
    stuck = [hold for hold in case.record.holds if hold.code in _STUCK_HOLDS and hold.waits_for == "platform"]
    incident.stuck_since = {hold.code: incident.stuck_since.get(hold.code, case.now) for hold in stuck}
    for hold in stuck:
        if case.now >= incident.stuck_since[hold.code] + STUCK_AFTER:
            case.page(hold.code, hold.reason, hold.waits_for)
