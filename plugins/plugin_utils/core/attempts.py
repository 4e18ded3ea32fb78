"""A repair that is under way, until the host shows that it is done or its time is up."""

from . import limits
from .actions import ERASES_DATA, REPAIRS, Action
from .case import Case
from .evacuation import evacuate
from .evidence import REACH
from .incident import Attempt
from .outcomes import fail, start_validation
from .quarantine import stays_closed
from .states import State
from .steps import Report, Task
from .tracking import close_events
from .values import show_duration


def when_under_repair(case: Case) -> None:
    attempt, closed = case.record.attempts[-1], stays_closed(case)
    if attempt.failure:
        _failed(case, attempt)
    elif _came_back(case, attempt):
        _finished(case, attempt)
    elif attempt.deadline is None and attempt.done_at is not None:
        why = case.record.unknown.get(REACH, "no sweep has asked it yet")
        case.hold("no_answer", f"It was serviced, and has not answered since: {why}", waits_for="platform")
    elif attempt.deadline is None:
        case.page(
            "service",
            "It is empty, and waits for the work on its hardware, then `gpufleet serviced`.",
            waits_for="hardware",
        )
    elif case.now >= attempt.deadline:
        took = show_duration(attempt.deadline - attempt.started_at)
        sign = "its reset had worked" if attempt.action is Action.RESET_GPU else "it had restarted"
        what = "it did not come back" if REACH in case.record.unknown else f"it never showed that {sign}"
        attempt.failure = f"{what} within {took}"
        _failed(case, attempt)
    else:
        case.hold("repair", f"Its {attempt.action} is under way.", until=attempt.deadline)
        _follow_up(case, attempt, closed)


def _follow_up(case: Case, attempt: Attempt, closed: bool) -> None:
    # The host reboots only out of the boot that it is told, so a reboot, unlike any other repair, is safe to resend.
    unsent = attempt.action is Action.REBOOT and not attempt.sent and REACH not in case.record.unknown
    if attempt.action in ERASES_DATA:
        case.do(Task.POLL, f"Asks how its {attempt.action} is going.")
    elif unsent and closed and limits.not_paused(case) and evacuate(case, attempt.action):
        case.do(Task.REBOOT, "The run that began this reboot did not record sending it.")


def _came_back(case: Case, attempt: Attempt) -> bool:
    record = case.record
    restarted = record.boot_id != attempt.boot_id
    if attempt.action in (Action.REBOOT, Action.POWER_CYCLE):
        return restarted
    seen_since = attempt.done_at is not None and (record.reached_at or 0) >= attempt.done_at
    return seen_since and (restarted or attempt.action not in ERASES_DATA)


def _end(case: Case, attempt: Attempt) -> None:
    attempt.finished_at = case.now
    case.incident.page_anew()
    case.fleet.slots.pop(case.record.name, None)


def _finished(case: Case, attempt: Attempt) -> None:
    _end(case, attempt)
    if attempt.action is Action.SERVICE:
        case.incident.new_hardware = True
        close_events(case, (None, *REPAIRS), "was serviced", before=attempt.done_at)
    elif attempt.action is Action.RESET_GPU:
        close_events(case, (Action.RESET_GPU,), "was cleared by the reset", attempt.done_at, attempt.devices)
    elif attempt.action is Action.MIGRATE:
        case.incident.new_hardware = True
    start_validation(case, f"Its {attempt.action} is done.")


def _failed(case: Case, attempt: Attempt) -> None:
    _end(case, attempt)
    reason = f"Its {attempt.action} failed: {attempt.failure.rstrip('.')}."
    # Half an installation may pass every test, so a failed one is a fault of its own.
    armed = attempt.action is Action.REPROVISION and not (attempt.sent or case.policy.reprovision_tasks)
    if armed:
        reason += " Its BMC may still be set to boot the installer, which would erase it at its next restart."
    fail(case, reason, is_fault=attempt.action in ERASES_DATA, for_a_person=armed)


def reported(case: Case, report: Report) -> None:
    attempt = case.record.attempts[-1] if case.record.state is State.UNDER_REPAIR else None
    if attempt is None or report.claimed_at < attempt.started_at:
        return
    if report.note:
        case.log("repair", report.note)
    attempt.sent, attempt.failure = attempt.sent or report.task is not Task.POLL, report.error
    attempt.untouched = report.untouched
    attempt.handle = report.detail or attempt.handle
    if report.finished and not report.error and attempt.done_at is None:
        attempt.done_at = case.now
