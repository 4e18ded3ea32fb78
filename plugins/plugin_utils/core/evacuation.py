"""Emptying a host: move what loses nothing, wait for the rest, and stop work only with `interrupt`."""

from collections import defaultdict
from dataclasses import dataclass, field

from . import limits
from .actions import Action
from .case import Case
from .departures import can_move, comes_back, next_move
from .faults.model import Tenant
from .incident import Departure
from .interrupts import interrupts
from .ladder import is_lost
from .moves import may_resume, plan_moves
from .steps import Move, Verb
from .values import FOREVER, MINUTE, show_duration
from .work import WorkClass, Workload, work_key

# How long work gets to stop once told to, before it counts as stuck.
GRACE = 10 * MINUTE
PROCESS_GRACE = MINUTE
_UNSEEN = Workload("unseen", "whatever ran when it stopped answering", WorkClass.PROCESS)


def work_on(case: Case) -> tuple[Workload, ...] | None:
    """The scheduler's work and the GPU processes that it does not know of, or None if either is unknown."""
    lost, tenants = is_lost(case), case.memory.tenants
    if case.policy.scheduler == "none" and lost:
        return (_UNSEEN,)
    if (case.policy.scheduler != "none" and case.node is None) or (tenants is None and not lost):
        return None
    scheduled = case.node.work if case.node else ()
    known = {*(workload.id for workload in scheduled), *(case.node.resident_ids if case.node else ())}
    strays = (t for t in tenants or () if t.workload not in known and not (lost and t.workload))
    return (*scheduled, *map(_as_work, strays))


def _as_work(tenant: Tenant) -> Workload:
    name, note = (
        f"process {tenant.pid} ({tenant.name})",
        tenant.sharing and f"shares its GPU by {tenant.sharing.upper()}",
    )
    return Workload(f"{tenant.pid}:{tenant.started}", name, WorkClass.PROCESS, tenant.user, len(tenant.gpus), note=note)


@dataclass
class _Round:
    """What one pass does about the work on one host."""

    moves: list[Move] = field(default_factory=list)
    overdue: dict[str, list[Workload]] = field(default_factory=lambda: defaultdict(list))


def evacuate(case: Case, repair: Action | None) -> bool:
    """Plan the next moves, and return whether the host is empty enough for that repair."""
    incident, work = case.incident, work_on(case)
    if work is None:
        case.hold("work_unknown", "What holds its GPUs is unknown. Reading that needs root.", waits_for="platform")
        return False
    _follow_departures(case, work)
    in_the_way = [workload for workload in work if _in_the_way(case, workload, repair)]
    if in_the_way and not limits.not_paused(case):
        return False
    this = _Round()
    moving = [w for w in in_the_way if can_move(w) and (w.gpus or w.kind is not WorkClass.STATELESS)]
    incident.draining = bool(moving)
    # Work that has not moved by now is not waiting for room alone, and must not hold the queues for ever.
    since = [incident.departures[work_key(workload)].since for workload in moving if workload.gpus]
    incident.wants_room = any(case.now < at + 2 * case.policy.checkpoint_timeout for at in since)
    if case.policy.low_priority_queues and incident.wants_room:
        this.moves.append(Move(Verb.PAUSE_ADMISSIONS))
    elif incident.draining and may_resume(case):
        this.moves.append(Move(Verb.RESUME_ADMISSIONS))
    # What is cheap to move goes last, so that it keeps its place while a long job runs out.
    for workload in [w for w in in_the_way if w.kind is not WorkClass.STATELESS] or in_the_way:
        _see_off(case, workload, this, interruptible=repair is not None)
    plan_moves(case, this.moves, interrupts(case, this.overdue))
    return not in_the_way


def _follow_departures(case: Case, work: tuple[Workload, ...]) -> None:
    """A root daemon comes back under a new pid each time it is stopped. The leave to stop it covers that one too."""
    incident = case.incident
    for workload in incident.work:
        departure = incident.departures.get(work_key(workload))
        if (
            workload.kind is WorkClass.PROCESS
            and workload.owner == "root"
            and departure
            and departure.told_to_stop_at is not None
        ):
            incident.stopped[_program(workload)] = departure
    incident.stopped = {name: departure for name, departure in incident.stopped.items() if _granted(case, departure)}
    incident.work = work
    incident.departures = {
        work_key(workload): incident.departures.get(work_key(workload))
        or (incident.stopped.get(_program(workload)) if workload.kind is WorkClass.PROCESS else None)
        or Departure(case.now)
        for workload in work
    }


def _program(process: Workload) -> str:
    return f"{process.owner} {process.name.partition('(')[2]}"


def _in_the_way(case: Case, workload: Workload, repair: Action | None) -> bool:
    departure = case.incident.departures[work_key(workload)]
    if workload.kind is WorkClass.PROCESS:
        # A process stuck in the driver outlives any signal. The reboot ends it.
        return not (_granted(case, departure) and (is_lost(case) or _outstayed(case, departure, PROCESS_GRACE)))
    if workload.leaving and (is_lost(case) or (departure.forced and _outstayed(case, departure, GRACE))):
        return False
    if comes_back(case, workload, departure) and _granted(case, departure) and departure.forced:
        return False
    holds_gpu = workload.gpus > 0 or any(tenant.workload == workload.id for tenant in case.memory.tenants or ())
    return holds_gpu or case.policy.scheduler != "kubernetes" or repair not in (None, Action.RESET_GPU)


def _outstayed(case: Case, departure: Departure, grace: float) -> bool:
    return departure.told_to_stop_at is not None and case.now >= departure.told_to_stop_at + grace


def _granted(case: Case, departure: Departure) -> bool:
    return departure.interrupted_at is not None and case.now < departure.interrupted_at + case.policy.approval_lapse


def _see_off(case: Case, workload: Workload, this: _Round, interruptible: bool) -> None:
    departure = case.incident.departures[work_key(workload)]
    deadline = departure.since + case.policy.wait_for_idle
    if workload.leaving:
        departure.told_to_stop_at = departure.told_to_stop_at or case.now
        deadline = max(departure.told_to_stop_at + GRACE, departure.interrupted_at or deadline)
        departure.obstacle = "it was told to stop, and has not" if case.now >= deadline else ""
        departure.refused = bool(departure.obstacle)
    if _granted(case, departure) and (departure.forced or not departure.refused):
        _keep_stopping(case, workload, departure, this)
        return
    move = None if workload.leaving else _urge(case, workload, departure, this)
    # One replica of a service at a time: the surplus that frees one may be all there is.
    if move and not (move.verb is Verb.EVICT and workload.kind is WorkClass.INFERENCE and _evicts_replica(this)):
        this.moves.append(move)

    declared = limits.emergency(case)
    urgent = declared is not None and work_key(workload) in declared.scope
    on_its_way = move is not None and not departure.obstacle
    if interruptible and (urgent or (case.now >= deadline and not on_its_way)):
        this.overdue[workload.owner].append(workload)
    _hold_for(case, workload, departure, deadline, on_its_way)


def _urge(case: Case, workload: Workload, departure: Departure, this: _Round) -> Move | None:
    """Return the move that takes it a step further. Work that cannot move is only told."""
    if comes_back(case, workload, departure):
        departure.obstacle = f"{workload.bypass}, so it lands here again. Force repairs the host under it"
        departure.refused = True
    elif _granted(case, departure):
        # A budget that refused may have room by now, and then no force is needed.
        return Move(Verb.INTERRUPT, workload)
    elif can_move(workload):
        return next_move(case, workload, departure)
    if not departure.notified and workload.kind is not WorkClass.PROCESS:
        this.moves.append(Move(Verb.NOTIFY, workload, _notice(case)))
    return None


def _evicts_replica(this: _Round) -> bool:
    return any(m.verb is Verb.EVICT and m.workload and m.workload.kind is WorkClass.INFERENCE for m in this.moves)


def _hold_for(case: Case, workload: Workload, departure: Departure, deadline: float, on_its_way: bool) -> None:
    if departure.obstacle:
        reason = f"{workload.name} cannot leave: {departure.obstacle.rstrip('.')}."
    else:
        reason = (
            f"{workload.name} is leaving." if on_its_way or workload.leaving else f"Waits for {workload.name} to end."
        )
    if on_its_way and departure.asked_at is not None:
        deadline = departure.asked_at + case.policy.checkpoint_timeout
    until = deadline if case.now < deadline < FOREVER else None
    case.hold("obstacle" if departure.obstacle else "work", reason, until, workload.owner or "its owner")


def _keep_stopping(case: Case, workload: Workload, departure: Departure, this: _Round) -> None:
    told = departure.told_to_stop_at
    # Only force that is repeated after the work's own grace period removes it.
    if told is None or (departure.forced and workload.leaving):
        this.moves.append(Move(Verb.FORCE if departure.forced else Verb.INTERRUPT, workload))
    grace = PROCESS_GRACE if workload.kind is WorkClass.PROCESS else GRACE
    until = told + grace if told is not None and case.now < told + grace else None
    case.hold("stopping", f"{workload.name} is being stopped.", until, "the scheduler")


def _notice(case: Case) -> str:
    wait = case.policy.wait_for_idle
    limit = "" if wait == FOREVER else f" After {show_duration(wait)} it may be interrupted."
    return f"{case.record.name} has a fault and waits for repair. Please let this work end, or move it.{limit}"
