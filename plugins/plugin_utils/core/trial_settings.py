"""The part of the policy that says how a validated host is tried with real work before it takes all work again."""

from typing import Self

from pydantic import Field, model_validator

from .scheduler_settings import Argv, SchedulerPolicy
from .values import Duration, Names, Timeout, typed


class TrialPolicy(SchedulerPolicy):
    canary_command: Argv = ()
    """A job that the scheduler runs on all GPUs of a host that is still closed. It must exit 0. Empty means none."""
    canary_image: str = ""
    """The canary's container image, on Kubernetes."""
    canary_namespace: str = Field(default="gpufleet-canary", pattern=r"^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$")
    """The canary's namespace, on Kubernetes."""
    canary_options: Argv = ()
    """More options for the canary's `sbatch`, on Slurm, such as `--account=ops`."""
    canary_timeout: Timeout = typed("5m")
    """How long the canary may take, with its wait to be scheduled and to pull its image."""
    probation: Duration = typed("0s")
    """How long a restored host takes only low-priority work. With `0s` it takes all work at once."""
    probation_accounts: Names = ()
    """The Slurm accounts whose jobs are low priority."""
    probation_users: Names = ()
    """The Slurm users whose jobs are low priority. With accounts as well, a job must match both."""

    @model_validator(mode="after")
    def _check_trial(self) -> Self:
        if self.scheduler == "none" and (self.canary_command or self.probation):
            name = "canary_command" if self.canary_command else "probation"
            raise ValueError(f"gpufleet_{name} needs a scheduler, and gpufleet_scheduler is none")
        if self.scheduler == "kubernetes" and self.canary_command and not self.canary_image:
            raise ValueError("on Kubernetes, gpufleet_canary_command needs gpufleet_canary_image")
        if self.canary_image and not self.canary_command:
            raise ValueError("gpufleet_canary_image needs gpufleet_canary_command, or no canary would run")
        if self.scheduler == "slurm" and self.probation and not (self.probation_accounts or self.probation_users):
            raise ValueError(
                "on Slurm, gpufleet_probation needs gpufleet_probation_accounts or gpufleet_probation_users"
            )
        return self
