"""Whether evicted pods would start again elsewhere. Each function says why not, or nothing if they would."""

from collections import defaultdict
from collections.abc import Sequence

from ....core.work import WorkClass
from ....core.work_classes import from_annotations
from ..pods import VOLCANO_JOB, Pod
from ..snapshot import Snapshot
from . import jobs, kubeflow, volcano

OUTLIVES_EVICTION = "gpufleet.io/outlives-eviction"
# These replace a pod however often it goes. A LeaderWorkerSet's pods belong to StatefulSets.
_TIRELESS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet")


def why_not_by_itself(pod: Pod) -> str:
    if pod.controller is None:
        return "it has no controller, so nothing starts it again"
    return "it names its node in nodeName, so it would start again in the same place" if pod.pinned else ""


def why_not_together(ranks: Sequence[Pod], snapshot: Snapshot) -> str:
    by_controller = defaultdict(list)
    for rank in ranks:
        if rank.controller is None:
            return f"{rank} of its group has no controller, so nothing starts that again"
        if rank.annotations.get("kueue.x-k8s.io/retriable-in-group") == "false":
            return f"{rank} has retriable-in-group: false, so Kueue would take its group for finished"
        by_controller[rank.controller].append(rank)
    reasons = (_why_not(controller.kind, pods, ranks, snapshot) for controller, pods in by_controller.items())
    return next(filter(None, reasons), "")


def _why_not(kind: str, pods: Sequence[Pod], ranks: Sequence[Pod], snapshot: Snapshot) -> str:
    if kind == "Job":
        return jobs.why_not(pods, snapshot)
    if kind == VOLCANO_JOB:
        return volcano.why_not(pods, snapshot)
    if kind == "MPIJob":
        return kubeflow.why_not_mpi(ranks, snapshot)
    if kind in kubeflow.KINDS:
        return kubeflow.why_not(kind, pods, snapshot)
    if kind in _TIRELESS or all(map(_is_vouched_for, pods)):
        return ""
    return (
        f"gpufleet cannot tell whether its {kind} outlives an eviction. "
        f'If it does, annotate all its pods with {OUTLIVES_EVICTION}: "true"'
    )


def _is_vouched_for(pod: Pod) -> bool:
    """To declare a pod a replica is to say that it is replaced."""
    replica = from_annotations(pod.annotations).kind in (WorkClass.STATELESS, WorkClass.INFERENCE)
    return replica or pod.annotations.get(OUTLIVES_EVICTION, "").strip().lower() == "true"
