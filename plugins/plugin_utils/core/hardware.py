"""GPUs that are swapped. New hardware gets burn-in, and a GPU's history leaves its host with it."""

from dataclasses import asdict

from .actions import Action
from .case import Case
from .faults.causes import LOSSES
from .faults.model import Gpu
from .incident import Attempt, labels
from .records import HostRecord
from .states import IN_QUARANTINE, IN_SERVICE, State
from .tracking import CURED_BY_A_RESTART, NEW_HARDWARE, raise_event
from .values import DAY

# Most go back to the vendor and are never seen again, and every pass loads this list.
MOST_PULLED = 500
_PAST_COUNTS_FOR = 30 * DAY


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
    pulled = case.fleet.record.pulled | {
        gpu.uuid: past for gpu in removed if (past := _past(record, gpu.uuid, case.now))
    }
    case.fleet.record.pulled = dict(list(pulled.items())[-MOST_PULLED:])
    record.failed_gpus = {uuid: test for uuid, test in record.failed_gpus.items() if uuid in present}
    record.accepted_gpus = tuple(uuid for uuid in record.accepted_gpus if uuid in present)
    record.swapped_at = case.now
    record.quarantines = record.quarantines[-1:] if record.state in IN_QUARANTINE else ()
    if incident := record.incident:
        incident.new_hardware = True
        incident.page_anew()
        # Only once, and not for a swap that a repair made: a VM can come back from any restart with other GPUs.
        if record.state is not State.UNDER_REPAIR and all(one.action is not Action.MIGRATE for one in case.attempts):
            incident.afresh_at = incident.afresh_at or case.now
    if record.state in IN_SERVICE or record.state is State.RESTORED:
        raise_event(case, NEW_HARDWARE, f"GPU {new} is new, and needs burn-in.")


def attempts_that_count(case: Case) -> list[Attempt]:
    """Not those from before a swap. A migration or a service is itself a swap, and each would earn the next."""
    record, incident = case.record, case.incident
    return [
        attempt
        for attempt in record.recent_attempts(case.now)
        if attempt.action in (Action.MIGRATE, Action.SERVICE)
        or attempt.started_at >= (incident.afresh_at if attempt.incident == incident.number else record.swapped_at)
    ]


def blamed(case: Case) -> tuple[str, ...]:
    """The UUIDs of the host's GPUs that have had a fault in this incident, or have yet to pass a test."""
    named = [*(fault.details.get("uuid") for fault in case.incident.causes.values()), *case.record.failed_gpus]
    return tuple(gpu.uuid for gpu in case.memory.gpus if gpu.uuid and gpu.uuid in named)


def failed_before(case: Case) -> bool:
    """Whether the faults came with the GPUs, and so are not in this host's software."""
    record, suspects = case.record, blamed(case)
    accepted = record.accepted_gpus if case.incident.opened_at < record.swapped_at + _PAST_COUNTS_FOR else ()
    return bool(suspects) and all(uuid in accepted or _brought_along(case, uuid) for uuid in suspects)


def why_not_trusted(case: Case) -> str:
    """A GPU that was pulled for a fault can pass burn-in by luck."""
    return next((f"GPU {gpu.serial or gpu.uuid} had {past}" for gpu, past in _doubtful(case).items()), "")


def accept(case: Case) -> None:
    record = case.record
    record.accepted_gpus = tuple(sorted({*record.accepted_gpus, *(gpu.uuid for gpu in _doubtful(case))}))
    for gpu in case.memory.gpus:
        case.fleet.record.pulled.pop(gpu.uuid, None)


def _doubtful(case: Case) -> dict[Gpu, str]:
    gpus = case.memory.gpus if case.incident.new_hardware else ()
    return {gpu: past for gpu in gpus if gpu.uuid and (past := _brought_along(case, gpu.uuid))}


def _brought_along(case: Case, uuid: str) -> str:
    """Its old host may not have been seen since."""
    elsewhere = (_past(host, uuid, case.now) for host in case.fleet.open if host.name != case.record.name)
    return case.fleet.record.pulled.get(uuid) or next(filter(None, elsewhere), "")


def _past(host: HostRecord, uuid: str, now: float) -> str:
    causes = host.incident.causes.values() if host.incident else ()
    faults = labels(fault for fault in causes if fault.details.get("uuid") == uuid)
    test = host.failed_gpus.get(uuid)
    repairs = [attempt.action for attempt in host.recent_attempts(now) if uuid in attempt.blamed]
    tried = f"{len(repairs)} repair{'s' * (len(repairs) > 1)} ({', '.join(dict.fromkeys(repairs))})" if repairs else ""
    found = " and ".join(filter(None, (faults or (test and f"failed the test {test}"), tried)))
    return found and f"{found} in {host.name}"
