"""The ways on from a repair or a test: to validation, back for the next repair, or nowhere until a probe answers."""

from .actions import Action, heaviest
from .case import Case
from .faults.model import Severity
from .incident import Fault, Validation, labels
from .permission import withdraw, withdraw_all
from .states import State
from .tracking import UNCURED, close


def fail(case: Case, reason: str, is_fault: bool, for_a_person: bool = False) -> None:
    """Go back for the next repair, or with `for_a_person` for an investigation."""
    if is_fault:
        causes = case.incident.causes.values()
        action = None if for_a_person else heaviest((Action.REBOOT, *(fault.action for fault in causes)))
        case.record.faults[UNCURED] = Fault.declared(UNCURED, reason, "validation", Severity.CRITICAL, case.now, action)
    case.log("failure", reason, repair=True)
    case.incident.validation = None
    withdraw(case, lambda request: request.action is Action.RESTORE, "it failed since")
    if case.record.state is not State.AWAITING_APPROVAL:
        case.move(State.AWAITING_APPROVAL, reason)


def start_validation(case: Case, reason: str) -> None:
    withdraw_all(case, "the host is being validated")
    for key, fault in list(case.record.faults.items()):
        if fault.clear_since is not None:
            close(case, key, "no longer shows in a probe")
    case.incident.validation = Validation(case.now, case.record.boot_id)
    case.incident.emergency, case.incident.work = None, ()
    case.move(State.VALIDATING, reason)


def hold_unconfirmed(case: Case) -> None:
    faults = case.record.live_faults
    why = " ".join(dict.fromkeys(case.record.unknown.get(fault.probe, "") for fault in faults))
    case.hold(
        "unknown", f"No probe can say whether {labels(faults)} is still there. {why}".strip(), waits_for="platform"
    )
