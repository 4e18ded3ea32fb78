"""How each class of work leaves a host without loss, one move at a time."""

from .case import Case
from .records import Departure
from .steps import Move, Verb
from .values import show_duration
from .work import WorkClass, Workload


def can_move(workload: Workload) -> bool:
    if workload.kind in (WorkClass.CHECKPOINTABLE, WorkClass.DISTRIBUTED):
        return bool(workload.checkpoint) and not workload.local_data
    return workload.kind in (WorkClass.STATELESS, WorkClass.INFERENCE) and not workload.local_data


def next_move(case: Case, workload: Workload, departure: Departure) -> Move | None:
    """The next move that loses nothing. Without one, `departure.obstacle` says why."""
    if workload.kind is WorkClass.STATELESS or (workload.kind is WorkClass.INFERENCE and workload.replaced):
        return Move(Verb.EVICT, workload)
    if workload.checkpoint and not _approved(case, workload.checkpoint):
        departure.obstacle = f"its checkpoint folder {workload.checkpoint} is not under gpufleet_checkpoint_dirs"
        return None
    awaits_replacement = workload.kind is WorkClass.INFERENCE and departure.asked_at is not None
    if not awaits_replacement and not case.fleet.room.take(case.record, workload):
        departure.obstacle = f"no healthy {case.record.model} host in its zone has {workload.gpus:g} GPUs free"
        return None
    expired = departure.asked_at is not None and case.now >= departure.asked_at + case.policy.checkpoint_timeout
    if expired and not departure.obstacle:
        awaited = "ready replacement" if awaits_replacement else "new, readable checkpoint"
        departure.obstacle = f"it had no {awaited} within {show_duration(case.policy.checkpoint_timeout)}"
    if workload.kind is WorkClass.INFERENCE:
        return Move(Verb.REPLACE, workload)
    return _checkpoint_move(case, workload, departure, expired)


def _checkpoint_move(case: Case, workload: Workload, departure: Departure, expired: bool) -> Move | None:
    if expired or not departure.token:
        # Only a checkpoint that carries this token is known to be newer than the request, whatever any clock says.
        return Move(Verb.CHECKPOINT, workload, f"{case.incident.number}-{int(case.now)}")
    if not departure.checkpoint_asked:
        return Move(Verb.CHECKPOINT, workload, departure.token)
    if departure.verified_at is not None:
        return Move(Verb.EVICT, workload)
    peers = [host for host in case.fleet.room.destinations(case.record, workload) if host.reached_at]
    if not peers:
        departure.obstacle = "no other healthy host can check its checkpoint"
        return None
    return Move(Verb.VERIFY, workload, departure.token, min(peers, key=lambda host: host.used_gpus).name)


def _approved(case: Case, folder: str) -> bool:
    parts = [part for part in folder.split("/") if part]
    roots = ([part for part in root.split("/") if part] for root in case.policy.checkpoint_dirs)
    return folder.startswith("/") and ".." not in parts and any(parts[: len(root)] == root for root in roots)
