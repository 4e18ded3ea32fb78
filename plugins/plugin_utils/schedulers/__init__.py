"""The schedulers that gpufleet can close a node in and move work with."""

from ..core.scheduler_settings import SchedulerPolicy
from .base import Scheduler


def connect(policy: SchedulerPolicy) -> Scheduler:
    """The scheduler that the policy names. Only that one is imported, and nothing is sent to it yet."""
    match policy.scheduler:
        case "kubernetes":
            from .kubernetes import Kubernetes

            return Kubernetes(policy)
        case "slurm":
            from .slurm import Slurm

            return Slurm(policy)
        case "command":
            from .command import Command

            return Command(policy)
        case "none":
            from .none import NoScheduler

            return NoScheduler()
