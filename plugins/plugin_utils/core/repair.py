"""From an empty host to the start of its repair."""

from functools import partial

from . import hardware, limits
from .actions import ERASES_DATA, REPAIRS, Action
from .case import Case
from .evacuation import evacuate
from .evidence import REACH
from .faults.model import Severity
from .incident import Attempt, labels, summaries
from .ladder import gpus_to_reset, is_lost, next_repair
from .outcomes import hold_unconfirmed, start_validation
from .permission import Permit, Question, permit, withdraw, withdraw_all
from .quarantine import stays_closed
from .states import State
from .steps import Report, Task
from .suites import tests_for
from .suspicion import watch
from .tracking import was_just_seen
from .values import HOUR

# How old the saved logs may be before a repair, and the critical evidence before a migration.
FRESH = HOUR


def before_repair(case: Case) -> None:
    """The states `evacuating` and `awaiting_approval`, which differ only in whether work is left."""
    record = case.record
    if not stays_closed(case):
        return
    if not record.live_faults:
        withdraw(case, lambda request: request.action is Action.INTERRUPT, "the fault has cleared")
        if any(fault.confirmed for fault in record.faults.values()):
            watch(case)
        elif case.incident.new_hardware:
            start_validation(case, "New hardware needs burn-in.")
        else:
            start_validation(case, "Its faults cleared without a further repair.")
        return
    repair = next_repair(case)
    empty = evacuate(case, repair)
    if empty != (record.state is State.AWAITING_APPROVAL):
        case.move(*((State.AWAITING_APPROVAL, "No work is left.") if empty else (State.EVACUATING, "Work is on it.")))
        return
    withdraw(case, lambda request: request.action in REPAIRS and request.action is not repair, "the repair has changed")
    if not limits.not_shared(case):
        return
    if repair is None:
        _ask_for_investigation(case)
    else:
        possible = all([limits.not_paused(case), _way_is_clear(case, repair, empty)])
        if (authority := _authority(case, repair, possible)) and possible:
            _plan(case, repair, authority)


def _ask_for_investigation(case: Case) -> None:
    tried = [attempt.action for attempt in case.attempts]
    why = f"It is still faulty after {', '.join(tried)}" if tried else "No repair is left that fits its fault"
    found = summaries(case.record.live_faults)
    case.page(
        "investigate", f"{why}. {found} A person must investigate, then service, release or retire it.", "hardware"
    )


def _way_is_clear(case: Case, repair: Action, empty: bool) -> bool:
    if repair is Action.SERVICE:
        return empty
    clear = all([empty, limits.cooled_down(case), limits.in_window(case), _within_reach(case, repair)])
    return clear and limits.slot_free(case)


def _within_reach(case: Case, repair: Action) -> bool:
    if is_lost(case):
        return limits.witnessed(case)
    if problem := case.record.unknown.get(REACH):
        case.hold("no_answer", f"It cannot be checked before its {repair}: {problem}", waits_for="platform")
        return False
    if not any(fault.needs_repair and was_just_seen(case, fault) for fault in case.record.live_faults):
        hold_unconfirmed(case)
        return False
    if (agent := case.memory.agent) and "scheduler" not in case.policy.model_fields_set:
        reason = f"It runs {agent}, whose work gpufleet cannot see. Set gpufleet_scheduler, if only to none."
        case.page("no_scheduler", reason, waits_for="platform")
        return False
    return True


def _authority(case: Case, repair: Action, possible: bool) -> Permit | None:
    if (declared := limits.emergency(case)) and repair not in ERASES_DATA:
        return Permit(declared.by)
    return permit(case, Question(repair), possible)


def _plan(case: Case, repair: Action, authority: Permit) -> None:
    record, incident = case.record, case.incident
    why = labels(record.live_faults)
    critical = (fault.last_seen for fault in record.live_faults if fault.severity is Severity.CRITICAL)
    if repair is Action.MIGRATE and max(critical, default=-FRESH) <= case.now - FRESH:
        case.do(Task.VALIDATE, "A migration needs critical evidence under 1h old.", tests=tests_for(case))
        return
    # A host whose logs cannot be saved must not keep the slot from the others.
    if repair is not Action.SERVICE and not incident.logs_error:
        case.fleet.slots[record.name] = record.pool
    if not is_lost(case) and (incident.logs_at is None or incident.logs_at <= case.now - FRESH):
        if incident.logs_error:
            case.hold("logs", f"Its logs cannot be saved: {incident.logs_error}", waits_for="platform")
        case.do(Task.SAVE_LOGS, f"Its logs are saved before the {repair}.")
    else:
        devices = gpus_to_reset(case) if repair is Action.RESET_GPU else ()
        case.do(Task(repair), f"{repair} for {why}.", partial(_begin, case, repair, authority, why), devices=devices)


def _begin(case: Case, repair: Action, authority: Permit, why: str) -> None:
    record, incident, policy = case.record, case.incident, case.policy
    authority.use(case)
    withdraw_all(case, f"the {repair} has begun")
    timeout = policy.reprovision_timeout if repair in ERASES_DATA else policy.reboot_timeout
    deadline = None if repair is Action.SERVICE else case.now + timeout
    installation = case.memory.identity.get("machine_id", "")
    devices = tuple(fault.device for fault in record.live_faults) if repair is Action.RESET_GPU else ()
    attempt = Attempt(repair, incident.number, case.now, deadline, record.boot_id, installation, devices=devices)
    attempt.blamed = hardware.blamed(case)
    record.attempts = [*record.recent_attempts(case.now), attempt]
    logs = incident.logs if incident.logs_at is not None else "none, as the host does not answer"
    case.log_action(repair, authority.by, f"{repair} for {why}.", logs=logs, emergency=bool(limits.emergency(case)))
    incident.logs_caught_up &= incident.logs_at is not None
    incident.emergency = incident.logs_at = None
    # A reinstalled or replaced host may register as a new, open node. That is no person's doing.
    incident.owns_block &= repair not in (*ERASES_DATA, Action.SERVICE)
    case.move(State.UNDER_REPAIR, f"{repair} was allowed by {authority.by}.")


def logs_saved(case: Case, report: Report) -> None:
    # Those that are saved during a validation lack whatever fails it, so they do not serve the next repair.
    for_a_repair = case.record.state is not State.VALIDATING
    if for_a_repair:
        case.incident.logs, case.incident.logs_error = report.detail, report.error
        case.incident.logs_at = None if report.error else report.claimed_at
    if report.error:
        then = ", so it is not repaired" if for_a_repair else ""
        case.log("failure", f"Its logs could not be saved{then}: {report.error}")
    else:
        case.log("logs", f"Saved its logs in {report.detail}.", folder=report.detail)
