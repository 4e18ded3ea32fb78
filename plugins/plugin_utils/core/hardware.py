"""GPUs that are swapped. New hardware gets burn-in, and a GPU's faults follow it from host to host."""

from dataclasses import asdict

from .actions import Action
from .case import Case
from .faults.causes import LOSSES
from .faults.model import Gpu
from .incident import labels
from .records import HostRecord
from .states import IN_QUARANTINE, IN_SERVICE, State
from .tracking import CURED_BY_A_RESTART, NEW_HARDWARE, raise_event

# Most go back to the vendor and are never seen again, and every pass loads this list.
MOST_PULLED = 500


def may_have_been_swapped(case: Case) -> bool:
    """A GPU that was lost before the first sweep has no UUID to compare. Only our own restart rules out a swap."""
    record = case.record
    ours = record.state is State.UNDER_REPAIR and record.attempts[-1].action in CURED_BY_A_RESTART
    return not ours and any(fault.name in LOSSES for fault in record.faults.values())


def note_new(case: Case, before: tuple[Gpu, ...], now: tuple[Gpu, ...], unnamed_loss: bool) -> None:
    known, present = {gpu.uuid for gpu in before}, {gpu.uuid for gpu in now}
    removed = [gpu for gpu in before if gpu.uuid and gpu.uuid not in present]
    added = [gpu for gpu in now if gpu.uuid and gpu.uuid not in known]
    if not (added and (removed or unnamed_loss)):
        return
    record = case.record
    gone, new = (", ".join(gpu.serial or gpu.uuid for gpu in gpus) for gpus in (removed, added))
    summary = f"GPU {new} has replaced {gone}." if removed else f"GPU {new} may have replaced the one that was lost."
    case.log("hardware", summary, removed=[*map(asdict, removed)], added=[*map(asdict, added)])
    pulled = case.fleet.record.pulled | {gpu.uuid: past for gpu in removed if (past := _past(record, gpu))}
    case.fleet.record.pulled = dict(list(pulled.items())[-MOST_PULLED:])
    record.failed_gpus = {uuid: test for uuid, test in record.failed_gpus.items() if uuid in present}
    # The history belongs to the hardware that left. The open incident's tries stay, and so do migrations, or each
    # would earn the next.
    current = record.incident and record.incident.number
    record.attempts = [a for a in record.attempts if a.incident == current or a.action is Action.MIGRATE]
    record.quarantines = record.quarantines[-1:] if record.state in IN_QUARANTINE else ()
    if record.incident:
        record.incident.new_hardware = True
    if record.state in IN_SERVICE or record.state is State.RESTORED:
        raise_event(case, NEW_HARDWARE, f"GPU {new} is new, and needs burn-in.")


def why_not_trusted(case: Case) -> str:
    """A GPU that was pulled for a fault can pass burn-in by luck. Its old host may not have been seen since."""
    if not case.incident.new_hardware:
        return ""
    others = [host for host in case.fleet.open if host.name != case.record.name]
    for gpu in (gpu for gpu in case.memory.gpus if gpu.uuid):
        pasts = (case.fleet.record.pulled.get(gpu.uuid), *(_past(host, gpu) for host in others))
        if past := next(filter(None, pasts), None):
            return f"GPU {gpu.serial or gpu.uuid} had {past}"
    return ""


def accept(case: Case) -> None:
    for gpu in case.memory.gpus:
        case.fleet.record.pulled.pop(gpu.uuid, None)


def _past(host: HostRecord, gpu: Gpu) -> str:
    causes = host.incident.causes.values() if host.incident else ()
    found = labels(fault for fault in causes if fault.details.get("uuid") == gpu.uuid)
    if not found and gpu.uuid in host.failed_gpus:
        found = f"failed the test {host.failed_gpus[gpu.uuid]}"
    return found and f"{found} in {host.name}"
