"""The part of the policy that says which scheduler places work on a host, and how to reach it."""

import re
import shlex
import zlib
from collections.abc import Hashable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from .values import FLEET_WIDE, AnyCase, Names, Settings, Timeout, typed


def _split_words(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value or ()


def _kubernetes_names(names: tuple[str, ...]) -> tuple[str, ...]:
    """With a name that nothing has, a busy host would look idle."""
    if not all(re.fullmatch(r"[][a-z0-9.*?-]+(/[][\w.*?-]+)?", name) for name in names):
        raise ValueError("it is not a list of Kubernetes names, such as [nvidia.com/gpu, nvidia.com/mig-*]")
    return names


Argv = Annotated[tuple[str, ...], BeforeValidator(_split_words)]
_KubernetesNames = Annotated[Names, AfterValidator(_kubernetes_names)]


class SchedulerPolicy(Settings):
    scheduler: Annotated[Literal["kubernetes", "slurm", "command", "none"], AnyCase] = "none"
    """What places work on the host. With `none`, only the GPU processes seen on the host count as work."""
    node_name: str = ""
    """The host's name in the scheduler. Empty means its inventory name."""
    scheduler_timeout: Annotated[Timeout, FLEET_WIDE] = typed("20s")
    """How long one request to the scheduler may take."""
    low_priority_queues: Names = ()
    """Kueue ClusterQueues or Slurm partitions to pause while an evacuation waits for capacity."""
    kubeconfig: str = ""
    """A kubeconfig on the controller. Empty means `$KUBECONFIG`, `~/.kube/config`, then the pod's service account."""
    kube_context: str = ""
    """The kubeconfig's context to use. Empty means its current one."""
    gpu_resources: _KubernetesNames = ("nvidia.com/gpu", "nvidia.com/gpu.shared", "nvidia.com/mig-*")
    """The Kubernetes resources that are GPUs or parts of one. `*` matches any text."""
    gpu_drivers: _KubernetesNames = ("gpu.nvidia.com",)
    """The Kubernetes DRA drivers whose devices are GPUs."""
    slurm_prefix: Argv = ()
    """Words to put before Slurm's commands, such as `[ssh, login1]` or `[sudo]`."""
    slurm_conf: str = ""
    """The `slurm.conf` that Slurm's commands read. Empty means Slurm's own default."""
    scheduler_command: Argv = ()
    """The executable and arguments of the `command` scheduler. It runs on the controller, without a shell."""

    @model_validator(mode="after")
    def _check_scheduler(self) -> Self:
        if self.scheduler == "command" and not self.scheduler_command:
            raise ValueError("gpufleet_scheduler is command, so gpufleet_scheduler_command must name an executable")
        return self

    @property
    def scheduler_key(self) -> Hashable:
        """Equal for the hosts that one connection to a scheduler can serve."""
        return tuple(getattr(self, name) for name in _CONNECTION_FIELDS)

    @property
    def cluster(self) -> str:
        """Equal for the hosts of one cluster. It is a checksum, since a command may hold a secret."""
        way = (self.kubeconfig, self.kube_context, self.slurm_prefix, self.slurm_conf, self.scheduler_command)
        return f"{zlib.crc32(repr(way).encode()):08x}"


_CONNECTION_FIELDS = tuple(name for name in SchedulerPolicy.model_fields if name != "node_name")
