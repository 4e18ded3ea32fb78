"""The gated actions, and who may approve each."""

from collections.abc import Iterable
from enum import StrEnum


class Action(StrEnum):
    QUARANTINE = "quarantine"
    INTERRUPT = "interrupt"
    RESET_GPU = "reset_gpu"
    REBOOT = "reboot"
    POWER_CYCLE = "power_cycle"
    REPROVISION = "reprovision"
    MIGRATE = "migrate"
    SERVICE = "service"
    RMA = "rma"
    RESTORE = "restore"


class Role(StrEnum):
    PLATFORM = "platform"
    HARDWARE = "hardware"
    RESTORATION = "restoration"
    WORKLOAD_OWNER = "workload_owner"


# Lightest first.
REPAIRS = (Action.RESET_GPU, Action.REBOOT, Action.POWER_CYCLE, Action.REPROVISION, Action.MIGRATE, Action.SERVICE)
ERASES_DATA = frozenset({Action.REPROVISION, Action.MIGRATE})

APPROVER = {
    Action.QUARANTINE: Role.PLATFORM,
    Action.INTERRUPT: Role.WORKLOAD_OWNER,
    **dict.fromkeys((*REPAIRS, Action.RMA), Role.HARDWARE),
    Action.RESTORE: Role.RESTORATION,
}


def weight(repair: Action | None) -> int:
    return REPAIRS.index(repair) if repair else -1


def heaviest(repairs: Iterable[Action | None]) -> Action | None:
    return max(filter(None, repairs), key=weight, default=None)
