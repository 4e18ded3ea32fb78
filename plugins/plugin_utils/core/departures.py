"""How each class of work leaves a host without loss, one move at a time."""

from .capacity import Room
from .case import Case
from .incident import Departure
from .records import HostRecord
from .steps import Move, Verb
from .values import show_duration
from .work import WorkClass, Workload


def can_move(workload: Workload) -> bool:
    if workload.kind in (WorkClass.CHECKPOINTABLE, WorkClass.DISTRIBUTED):
        return bool(workload.checkpoint) and not workload.local_data
    return workload.kind in (WorkClass.STATELESS, WorkClass.INFERENCE) and not workload.local_data


def comes_back(case: Case, workload: Workload, departure: Departure) -> bool:
    """It landed in spite of the block, so each eviction would only bring its successor."""
    blocked_at = case.incident.blocked_at or case.now
    return workload.kind is WorkClass.STATELESS and bool(workload.bypass) and departure.since > blocked_at


def next_move(case: Case, workload: Workload, departure: Departure) -> Move | None:
    """The next move that loses nothing. Without one, `departure.obstacle` says why."""
    if workload.kind is WorkClass.STATELESS or (workload.kind is WorkClass.INFERENCE and workload.replaced):
        return Move(Verb.EVICT, workload)
    awaits_replacement = workload.kind is WorkClass.INFERENCE and departure.asked_at is not None
    if not awaits_replacement and (obstacle := _nowhere_to_go(case, workload)):
        departure.obstacle, departure.asked_at, departure.token = obstacle, None, ""
        return None
    if departure.asked_at is None:
        # The way has opened, so it gets its full time to leave without loss, however long it has waited.
        departure.obstacle, departure.refused = "", False
    expired = departure.asked_at is not None and case.now >= departure.asked_at + case.policy.checkpoint_timeout
    if expired and not departure.obstacle:
        awaited = "ready replacement" if awaits_replacement else "new, readable checkpoint"
        departure.obstacle = f"it had no {awaited} within {show_duration(case.policy.checkpoint_timeout)}"
    if workload.kind is WorkClass.INFERENCE:
        return Move(Verb.REPLACE, workload)
    return _checkpoint_move(case, workload, departure, expired)


def _nowhere_to_go(case: Case, workload: Workload) -> str:
    if workload.checkpoint and not _approved(case, workload.checkpoint):
        return f"its checkpoint folder {workload.checkpoint} is not under gpufleet_checkpoint_dirs"
    if not case.fleet.room.take(case.record, workload):
        return f"no healthy {case.record.model} host in its zone has {workload.gpus:g} GPUs free"
    return ""


def _checkpoint_move(case: Case, workload: Workload, departure: Departure, expired: bool) -> Move | None:
    if expired or not departure.token:
        # Only a checkpoint that carries this token is known to be newer than the request, whatever any clock says.
        return Move(Verb.CHECKPOINT, workload, f"{case.incident.number}-{int(case.now)}")
    if not departure.checkpoint_asked:
        return Move(Verb.CHECKPOINT, workload, departure.token)
    if departure.verified_at is not None:
        return Move(Verb.EVICT, workload)
    if not (peers := readers(case.fleet.room, case.record, workload)):
        departure.obstacle = "no other healthy host can check its checkpoint"
        return None
    return Move(Verb.VERIFY, workload, departure.token, peers[0])


def readers(room: Room, source: HostRecord, workload: Workload) -> list[str]:
    """The hosts whose reading of a checkpoint counts, the least busy first."""
    reached = (host for host in room.destinations(source, workload) if host.reached_at)
    return [host.name for host in sorted(reached, key=lambda host: (host.used_gpus, host.name))]


def _approved(case: Case, folder: str) -> bool:
    parts = [part for part in folder.split("/") if part]
    roots = ([part for part in root.split("/") if part] for root in case.policy.checkpoint_dirs)
    return folder.startswith("/") and ".." not in parts and any(parts[: len(root)] == root for root in roots)
