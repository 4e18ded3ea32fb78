"""Whether a job of Kubeflow's training operator or MPI operator outlives an eviction.

An evicted pod is Failed for a moment before it is gone, and the training operator takes that for any other failure.
"""

from collections.abc import Sequence

from ..pods import Pod
from ..snapshot import Snapshot
from .jobs import UNREADABLE, retries_left

KINDS = ("PyTorchJob", "TFJob", "PaddleJob", "JAXJob", "XGBoostJob")
# Retries come up to five minutes apart, so these last for over an hour.
_LAUNCHER_RETRIES = 20


def why_not(kind: str, pods: Sequence[Pod], snapshot: Snapshot) -> str:
    if kind == "XGBoostJob":
        return "an XGBoostJob may fail for good when one of its pods does"
    # ExitCode is Never on the pod. It retries only codes from 128, and a rank that loses a peer exits with less.
    if any(pod.restart_policy == "Never" for pod in pods):
        return f"eviction would fail its {kind}, unless every replica has restartPolicy OnFailure or Always"
    if not (job := snapshot.kubeflow_job(pods[0], kind)):
        return f"its {kind} {UNREADABLE}"
    limit = job["spec"].get("runPolicy", {}).get("backoffLimit")
    # Once the first has gone, each other rank may crash before its own eviction arrives.
    if limit is not None and sum(pod.restarts for pod in pods) + len(pods) > limit:
        return f"eviction could use up its {kind}'s runPolicy.backoffLimit"
    return ""


def why_not_mpi(ranks: Sequence[Pod], snapshot: Snapshot) -> str:
    """The workers always come back. The launcher comes back at once, and fails until they have."""
    launchers = [rank for rank in ranks if rank.managed_by("Job")]
    if not (launchers and (job := snapshot.job(launchers[0]))):
        return "its MPIJob would fail with its launcher, which no Job starts again"
    if retries_left(job, launchers) < _LAUNCHER_RETRIES:
        return (
            "its MPIJob's launcher could use up runPolicy.backoffLimit while it waits for the new workers, "
            f"as fewer than {_LAUNCHER_RETRIES} retries are left"
        )
    return ""
