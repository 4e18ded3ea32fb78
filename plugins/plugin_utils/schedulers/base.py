"""What gpufleet needs from a scheduler. Methods act and report; the core decides when to call them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ..core.work import NodeView, Workload


@dataclass(frozen=True, slots=True)
class GpuNode:
    """A node with GPUs, as an inventory needs it."""

    name: str
    address: str = ""
    """Where SSH reaches it. Empty if the scheduler knows only its name."""
    gpus: float = 0
    """Physical GPUs."""
    model: str = ""
    pools: tuple[str, ...] = ()
    """Its node pool, or its Slurm partitions."""
    labels: dict[str, str] = field(default_factory=dict)
    """All its Kubernetes labels, or its Slurm features, each with an empty value."""


class Scheduler(Protocol):
    """Every method is safe to repeat, has a deadline, and raises SchedulerError with the cause when it fails."""

    def survey(self, nodes: Collection[str]) -> dict[str, NodeView]:
        """A view of each node, in a number of requests that does not grow with each node."""

    def gpu_nodes(self) -> list[GpuNode]:
        """Every node that has GPUs, also one whose GPUs have all failed, sorted by name."""

    def block(self, reasons: Mapping[str, str]) -> dict[str, str]:
        """Close each node to new work, marked as ours. Return the nodes that failed, with the cause."""

    def unblock(self, node: str) -> None:
        """Remove our block, and nobody else's."""

    def notify(self, node: str, workload: Workload, message: str) -> None:
        """Tell the workload's owner, in the place where the scheduler shows such things."""

    def replace(self, node: str, workload: Workload) -> None:
        """Start a replacement for an inference replica elsewhere. A survey then shows when it is `replaced`."""

    def request_checkpoint(self, node: str, workload: Workload, token: str) -> None:
        """Ask the workload to write a checkpoint and mark it with this token."""

    def evict(self, node: str, workload: Workload, force: bool = False, avoid: Collection[str] = ()) -> None:
        """Make the workload leave, with its whole group, and start again elsewhere if it can.

        Disruption budgets are honoured unless `force` is set. Only Slurm can be told which nodes to `avoid`.
        """

    def tidy(self, node: str) -> None:
        """Undo what `replace`, `request_checkpoint` and `avoid` changed for this node's work."""

    def set_admissions(self, paused: bool) -> None:
        """Pause the low-priority queues that the policy names, or resume those that we paused."""
