"""A pod's class: what its owner declares if that can work, and else only what is sure."""

from ...core.work import WorkClass
from ...core.work_classes import Declared
from .pods import Pod

_REPLICA_CONTROLLERS = ("Deployment", "ReplicaSet", "ReplicationController")
_MOVABLE = (WorkClass.INFERENCE, WorkClass.CHECKPOINTABLE, WorkClass.DISTRIBUTED, WorkClass.STATELESS)
# How pods tell other tools that they must not be moved.
_STAY = {("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"), ("karpenter.sh/do-not-disrupt", "true")}
_SCRATCH = ("cluster-autoscaler.kubernetes.io/safe-to-evict", "true")


def classify(pod: Pod, declared: Declared, gpus: float, grouped: bool) -> WorkClass:
    if declared.kind:
        # The helper of a training job may be stateless by itself, but it cannot leave alone.
        return WorkClass.DISTRIBUTED if grouped and declared.kind is WorkClass.STATELESS else declared.kind
    if grouped:
        return WorkClass.DISTRIBUTED
    if declared.checkpoint:
        return WorkClass.CHECKPOINTABLE
    if pod.terminal or "notebook-name" in pod.labels or pod.labels.get("component") == "singleuser-server":
        return WorkClass.INTERACTIVE
    if pod.managed_by("Job") or pod.labelled_group:
        return WorkClass.BATCH
    keeps_state = local_data(pod, declared) or pod.volumes.claimed or not _STAY.isdisjoint(pod.annotations.items())
    if keeps_state or pod.pinned or not any(map(pod.managed_by, _REPLICA_CONTROLLERS)):
        return WorkClass.UNKNOWN
    if not gpus:
        return WorkClass.STATELESS
    # People also train in Deployments. A readiness probe is what tells a server from them.
    return WorkClass.INFERENCE if pod.probed else WorkClass.UNKNOWN


def local_data(pod: Pod, declared: Declared) -> str:
    if _SCRATCH in pod.annotations.items():
        return ", ".join(volume for volume in pod.volumes.on_node if not volume.startswith("emptyDir"))
    # An owner who says that the process may move has given up its memory, and /dev/shm with it.
    return ", ".join(pod.volumes.on_node + (() if declared.kind in _MOVABLE else pod.volumes.in_memory))


def may_be_moved(kind: WorkClass, declared: Declared) -> bool:
    """Whether its owner offers it for moving, so that it matters whether it would start again."""
    return bool(declared.checkpoint) or (kind in _MOVABLE and declared.kind is not None)
