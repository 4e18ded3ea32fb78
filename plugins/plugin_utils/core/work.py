"""What a scheduler reports: a node, and the work on it."""

from dataclasses import dataclass, field
from enum import StrEnum


class WorkClass(StrEnum):
    INFERENCE = "inference"
    CHECKPOINTABLE = "checkpointable"
    DISTRIBUTED = "distributed"
    INTERACTIVE = "interactive"
    BATCH = "batch"
    UNKNOWN = "unknown"
    STATELESS = "stateless"  # No GPU, no local data, and a controller starts it again elsewhere.
    PROCESS = "process"  # Holds a GPU without the scheduler's knowledge.


@dataclass(frozen=True, slots=True)
class Workload:
    id: str
    """Never reused: a pod's UID, or a Slurm job's id."""
    name: str
    """As people know it, such as `pod ml/trainer-0` or `job 4711 (llama)`."""
    kind: WorkClass = WorkClass.UNKNOWN
    owner: str = ""
    gpus: float = 0
    """Physical GPUs taken on this node. A MIG slice or a time-slicing replica is a fraction."""
    started_at: float | None = None
    restart: str = ""
    """How it starts again, in words."""
    restart_time: float | None = None
    checkpoint: str = ""
    """The folder where it writes a checkpoint when asked. Empty if it takes no such request."""
    group: str = ""
    """The job whose ranks must move together, if any."""
    group_gpus: float = 0
    """The GPUs that the group takes on all its other nodes."""
    local_data: str = ""
    """What it keeps on the node and would lose, in words."""
    bypass: str = ""
    """How it gets past a block on the node, in words."""
    replaced: bool = False
    """For inference: enough other replicas are ready that this one is surplus."""
    leaving: bool = False
    """It was told to stop and has not yet gone."""
    note: str = ""
    """What its owner should know, such as a misspelt class, in words."""


def work_key(workload: Workload) -> str:
    """A requeued Slurm job keeps its id, but its next run is other work."""
    return f"{workload.id}@{workload.started_at}"


@dataclass(frozen=True, slots=True)
class NodeView:
    at: float
    """The controller's time just before it asked."""
    error: str = ""
    """Why the scheduler gave no answer about this node. When set, the other fields mean nothing."""
    ready: bool | None = None
    """Whether the scheduler hears from the node. None if it cannot tell."""
    closed: bool = False
    """No new work is placed here."""
    ours: bool = False
    """Some part of gpufleet's block is in place."""
    theirs: str = ""
    """Someone else's cordon, taint or drain, in words."""
    boot_id: str = ""
    gpus: float | None = None
    """Physical GPUs that the scheduler offers here, if it says."""
    labels: dict[str, str] = field(default_factory=dict)
    """Only the labels under `gpufleet.io/`."""
    work: tuple[Workload, ...] = ()
    """What must leave before a repair. DaemonSet, mirror and finished pods are not work."""
    residents: tuple[str, ...] = ()
    """The names of what stays through a block by design, such as DaemonSet and mirror pods."""
    resident_ids: tuple[str, ...] = ()
    asleep: bool = False
    """The scheduler has powered it down to save energy."""
    control: bool = False
    """The scheduler itself runs here."""
