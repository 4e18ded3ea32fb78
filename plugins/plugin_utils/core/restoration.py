"""Sign-off, and the return to service: to low-priority work first, where the site has a probation."""

from functools import partial

from . import burn_in, hardware, limits
from .actions import Action
from .case import Case
from .exclusion import include
from .permission import Permit, Question, permit, withdraw_all
from .quarantine import enter_quarantine, quarantine
from .states import State
from .steps import Report, Task
from .values import show_duration


def sign_off(case: Case) -> None:
    possible = all([limits.not_paused(case), _scheduler_has_it_back(case)])
    failed_twice = case.incident.failed_burn_ins >= burn_in.MOST_FAILURES
    doubt = "it failed burn-in twice" if failed_twice else hardware.why_not_trusted(case)
    objection = doubt and f"{doubt}, so a person must accept it"
    if (authority := permit(case, Question(Action.RESTORE), possible, objection)) and possible:
        case.do(Task.RESTORE, "It passed validation and observation.", partial(_restore, case, authority))


def _scheduler_has_it_back(case: Case) -> bool:
    node, record = case.node, case.record
    if node is None or case.policy.scheduler == "none":
        return True
    expected = record.gpus - len(case.incident.excluded)
    doubts = {
        "does not hear from it": node.ready is False,
        "still shows its previous boot": bool(node.boot_id) and node.boot_id == case.memory.previous_boot_id,
        f"offers {node.gpus or 0:g} of its {record.gpus} GPUs": node.gpus is not None and node.gpus < expected,
    }
    if found := [doubt for doubt, applies in doubts.items() if applies]:
        case.hold("scheduler", f"The scheduler {', and '.join(found)}.", waits_for="platform")
    return not found


def _restore(case: Case, authority: Permit) -> None:
    authority.use(case)
    hardware.accept(case)
    case.incident.restricted |= case.policy.probation > 0
    case.log_action(Action.RESTORE, authority.by, "Return to service.")
    case.move(State.RESTORED, f"Signed off by {authority.by}.")


def when_restored(case: Case) -> None:
    incident, probation = case.incident, case.policy.probation
    if not (faults := case.record.live_faults):
        withdraw_all(case, "the fault has cleared")
    if faults and incident.restored_at is None:
        enter_quarantine(case.draft, case.record, f"{faults[0].label} calls for quarantine again.")
    elif faults and case.policy.mode != "observe":
        quarantine(case)
    elif incident.restored_at is None:
        case.do(Task.RESTORE, "Removes gpufleet's block from the node.")
    elif incident.restricted and case.now < incident.restored_at + probation:
        reason = f"It takes only low-priority work for {show_duration(probation)}."
        case.hold("probation", reason, incident.restored_at + probation)
    elif incident.restricted:
        case.do(Task.RESTORE, "Opens the node to all work.", undo=True)
    elif not (incident.untidy or incident.paused_admissions or incident.burning or incident.excluded):
        still = f"It is healthy, and stays closed by someone else: {case.node.theirs}." if case.node else ""
        case.move(State.ELIGIBLE, still if case.record.closed else "It is back in service.")
    if case.record.state is State.RESTORED:
        include(case)
        if incident.block_error:
            case.page("unblock", f"Its block could not be removed: {incident.block_error}", waits_for="platform")


def unblocked(case: Case, report: Report) -> None:
    """An unfinished report leaves the node on probation."""
    incident = case.incident
    incident.block_error = report.error
    if report.error:
        return
    if case.record.state is State.RESTORED:
        incident.restored_at = case.now if incident.restored_at is None else incident.restored_at
        incident.restricted = not report.finished
    else:
        # A new fault quarantined it while the block was being removed.
        incident.blocked_at = None
