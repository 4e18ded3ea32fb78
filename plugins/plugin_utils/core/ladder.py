"""Which repair comes next: the lightest that fits, each tried a set number of times, and then none."""

from collections import Counter

from . import hardware
from .actions import Action, heaviest
from .bmc_settings import NO_BOOT
from .case import Case
from .incident import Fault
from .policy import Policy
from .tracking import UNCURED, UNREACHABLE
from .work import WorkClass

LADDER = (Action.RESET_GPU, Action.REBOOT, Action.REPROVISION, Action.MIGRATE)


def gpus_to_reset(case: Case) -> tuple[str, ...]:
    """Their UUIDs, or nothing unless every fault is on a GPU that can be named."""
    uuids = {gpu.pci: gpu.uuid for gpu in case.memory.gpus}
    wanted = [uuids.get(fault.device, "") for fault in _repairable(case)]
    return tuple(sorted(set(wanted))) if all(wanted) else ()


def is_lost(case: Case) -> bool:
    return any(fault.name == UNREACHABLE for fault in case.record.live_faults)


def can_reprovision(policy: Policy) -> bool:
    return bool(policy.reprovision_tasks or (policy.bmc_url and policy.bmc_boot != NO_BOOT))


def _repairable(case: Case) -> list[Fault]:
    return [fault for fault in case.record.live_faults if fault.needs_repair]


def _rung(action: Action) -> Action:
    return Action.REBOOT if action is Action.POWER_CYCLE else action


def next_repair(case: Case, after: Action | None = None) -> Action | None:
    """With `after`, the one that would come next if that repair were tried now and failed."""
    one_more = after and _rung(after)
    first = heaviest(fault.action for fault in _repairable(case))
    if first is None or any(fault.name == UNCURED and not fault.action for fault in case.record.live_faults):
        return None
    floor, tries, refusals = _rung(first), Counter[Action](), Counter[Action]()
    for attempt in hardware.attempts_that_count(case):
        ours = attempt.incident == case.incident.number
        if attempt.action is Action.SERVICE:
            tries, floor = Counter({Action.SERVICE: tries[Action.SERVICE] + ours}), _rung(first)
            refusals.clear()
        elif attempt.untouched:
            # It says nothing of the fault. It has a count of its own, so that a host that always refuses moves on.
            refusals[attempt.action] += ours
        else:
            tries[_rung(attempt.action)] += 1
            floor = (ours and heaviest((floor, _rung(attempt.action)))) or floor
    rungs = (Action.SERVICE,) if floor is Action.SERVICE else LADDER[LADDER.index(floor) :]
    left = (rung for rung in rungs if max(tries[rung] + (rung is one_more), refusals[rung]) < case.policy.tries)
    return next(filter(None, (_provided(case, rung, first) for rung in left)), None)


def _provided(case: Case, rung: Action, first: Action) -> Action | None:
    """The action that does this rung on this host, if the site has a way to and it could help."""
    policy, lost = case.policy, is_lost(case)
    match rung:
        case Action.RESET_GPU:
            departures = case.incident.departures.values()
            stuck = any(w.kind is WorkClass.PROCESS for w in case.incident.work) and any(
                d.told_to_stop_at for d in departures
            )
            wanted = policy.scheduler != "kubernetes" if policy.gpu_reset is None else policy.gpu_reset
            usable = wanted and not lost and not stuck and bool(gpus_to_reset(case))
        case Action.REBOOT if policy.bmc_url and (lost or first is Action.POWER_CYCLE):
            return Action.POWER_CYCLE
        case Action.REBOOT:
            usable = not lost
        case Action.REPROVISION:
            physical = any(policy.fault_class(fault.name).physical for fault in case.incident.causes.values())
            usable = not physical and can_reprovision(policy) and not hardware.failed_before(case)
        case Action.MIGRATE:
            usable = bool(policy.migrate_tasks)
        case _:
            usable = True
    return rung if usable else None
