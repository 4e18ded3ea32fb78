"""An evacuation's moves as steps: their intent, what came of them, and the tidying afterwards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from .case import Case
from .departures import comes_back
from .incident import Departure
from .interrupts import Interrupt
from .states import State
from .steps import Move, Report, Task, Verb
from .values import HOUR
from .work import WorkClass, Workload, work_key

# A job may need more hosts than are left, and must not wait as long as a switch takes to mend.
AVOID_FOR = HOUR

_REMOVES = (Verb.EVICT, Verb.INTERRUPT, Verb.FORCE)
_BEING_REPAIRED = (State.EVACUATING, State.AWAITING_APPROVAL, State.UNDER_REPAIR, State.VALIDATING)
_DONE = {
    Verb.NOTIFY: "Told the owner of {} that the host waits for it.",
    Verb.CHECKPOINT: "Asked {} for a checkpoint.",
    Verb.VERIFY: "Another host read the new checkpoint of {}.",
    Verb.EVICT: "Evicted {}, which starts again elsewhere.",
    Verb.INTERRUPT: "Told {} to stop.",
    Verb.FORCE: "Forced {} out.",
}


def plan_moves(case: Case, moves: Sequence[Move], interrupts: Sequence[Interrupt] = ()) -> None:
    stops = [_stop(case, workload, one.force) for one in interrupts for workload in one.work]
    stopped = [move.workload for move in stops]
    by_task: dict[Task, list[Move]] = defaultdict(list)
    for move in [*(move for move in moves if move.workload not in stopped), *stops]:
        task = _task(move)
        removes_a_job = move.verb in _REMOVES and task is Task.EVACUATE
        by_task[task].append(replace(move, avoid=_impaired(case)) if removes_a_job else move)
    for task, due in by_task.items():
        reason = ", ".join(f"{move.verb} {move.workload.name}" if move.workload else move.verb for move in due)
        granted = () if task is Task.VERIFY_CHECKPOINT else interrupts
        case.do(task, f"Evacuation: {reason}.", partial(_begin, case, due, granted), moves=tuple(due))


def _stop(case: Case, workload: Workload, force: bool) -> Move:
    if comes_back(case, workload, case.incident.departures[work_key(workload)]):
        return Move(Verb.NOTIFY, workload, f"{case.record.name} is about to be repaired under this work.")
    return Move(Verb.FORCE if force else Verb.INTERRUPT, workload)


def _impaired(case: Case) -> tuple[str, ...]:
    """The hosts under a shared incident's dependency. Only Slurm can be told to keep a job off them."""
    domains = {shared.domain for shared in case.fleet.record.shared}
    if not domains or case.policy.scheduler != "slurm":
        return ()
    return tuple(sorted(host.name for host in case.fleet.members if not domains.isdisjoint(host.domains)))


def tidy(case: Case) -> None:
    """Once no work is being moved, undo what moving it changed elsewhere."""
    incident = case.incident
    if incident.conflict:
        # A cancelled drain leaves no checkpoint, deadline or leave to interrupt for the next one.
        incident.departures = {}
    deleted = case.node is None and "scheduler" in incident.paged
    incident.draining &= case.record.state is State.EVACUATING and not (incident.conflict or deleted)
    incident.wants_room &= incident.draining
    if incident.draining or any(step.task is Task.EVACUATE for step in case.record.steps):
        return
    due = {Verb.TIDY: incident.untidy and not _still_avoiding(case), Verb.RESUME_ADMISSIONS: may_resume(case)}
    plan_moves(case, [Move(verb) for verb, wanted in due.items() if wanted])


def _still_avoiding(case: Case) -> bool:
    """Tidying lets a requeued job that still waits start anywhere."""
    incident = case.incident
    goes_on = case.record.state in _BEING_REPAIRED and not incident.conflict
    return goes_on and case.now < incident.avoids_until and bool(_impaired(case))


def may_resume(case: Case) -> bool:
    """The last evacuation that wants room resumes the admissions. Any other leaves that to it."""
    incident = case.incident
    if incident.paused_admissions:
        others = (host.incident for host in case.fleet.troubled if host.incident)
        incident.paused_admissions = not any(other.wants_room and other.paused_admissions for other in others)
    return incident.paused_admissions


def _task(move: Move) -> Task:
    if move.verb is Verb.VERIFY:
        return Task.VERIFY_CHECKPOINT
    return Task.STOP_PROCESSES if move.workload and move.workload.kind is WorkClass.PROCESS else Task.EVACUATE


def _begin(case: Case, moves: Sequence[Move], interrupts: Sequence[Interrupt]) -> None:
    incident = case.incident
    incident.node_name, incident.cluster = case.policy.node_name, case.policy.cluster
    for interrupt in interrupts:
        interrupt.begin(case)
    for move in moves:
        if move.avoid:
            incident.untidy, incident.avoids_until = True, case.now + AVOID_FOR
        if move.verb is Verb.PAUSE_ADMISSIONS and not incident.paused_admissions:
            incident.paused_admissions, incident.paused_queues = True, case.policy.low_priority_queues
            case.log("move", f"Pausing admissions to {', '.join(case.policy.low_priority_queues)}.")
        elif move.workload and move.verb in (Verb.REPLACE, Verb.CHECKPOINT):
            incident.untidy = True
            departure = incident.departures[work_key(move.workload)]
            if move.verb is Verb.CHECKPOINT and move.text != departure.token:
                departure.token, departure.asked_at = move.text, case.now
                departure.checkpoint_asked, departure.verified_at = False, None
            elif departure.asked_at is None:
                departure.asked_at = case.now
                case.log("move", f"Starting a replacement for {move.workload.name}.")


def moved(case: Case, report: Report) -> None:
    move, incident = report.move, case.incident
    assert move, "every report of an evacuation names its move"
    if move.workload:
        if departure := incident.departures.get(work_key(move.workload)):
            _departed(case, move, move.workload.name, departure, report)
    elif report.error:
        case.log("failure", f"Could not {move.verb.replace('_', ' ')}: {report.error}")
    elif move.verb is Verb.TIDY:
        incident.untidy = False
    elif move.verb is Verb.RESUME_ADMISSIONS:
        incident.paused_admissions = False
        case.log("move", "Resumed the admissions that were paused.")


def _departed(case: Case, move: Move, name: str, departure: Departure, report: Report) -> None:
    if not report.finished or (move.verb in (Verb.CHECKPOINT, Verb.VERIFY) and move.text != departure.token):
        return
    if report.error and report.error != departure.obstacle:
        case.log("failure", f"Could not {move.verb} {name}: {report.error}")
    if move.verb is Verb.NOTIFY:
        departure.notified = True
    elif report.error:
        departure.obstacle, departure.refused = report.error, move.verb in _REMOVES
    elif move.verb is Verb.CHECKPOINT:
        departure.checkpoint_asked = True
    elif move.verb is Verb.VERIFY:
        # A new checkpoint does not end a budget's refusal, nor void the request about it.
        departure.verified_at, departure.obstacle = case.now, departure.obstacle if departure.refused else ""
    elif move.verb is Verb.FORCE and departure.told_to_stop_at is not None and move.workload and move.workload.leaving:
        return
    elif move.verb in _REMOVES:
        departure.told_to_stop_at, departure.obstacle, departure.refused = case.now, "", False
    if not report.error and move.verb in _DONE:
        case.log("move", _DONE[move.verb].format(name), verb=move.verb, peer=move.peer)
