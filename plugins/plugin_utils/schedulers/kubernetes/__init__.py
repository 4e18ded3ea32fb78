"""Kubernetes as a scheduler."""

import hashlib
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from http import HTTPStatus

from ...core.errors import SchedulerError
from ...core.scheduler_settings import SchedulerPolicy
from ...core.work import NodeView, Workload
from ..base import GpuNode
from . import admissions, blocks, discovery, eviction, replicas
from .api import MANAGER, Api, ApiError, is_name
from .gpus import GpuResources
from .pods import Pod, update_pod
from .snapshot import Snapshot
from .survey import Survey

CHECKPOINT_REQUEST = "gpufleet.io/checkpoint-request"
LONGEST_EVENT = 1024


class Kubernetes:
    def __init__(self, policy: SchedulerPolicy) -> None:
        self._policy = policy
        self._api = Api(policy)

    def survey(self, nodes: Collection[str]) -> dict[str, NodeView]:
        return Survey(self._api, self._policy, nodes).views()

    def gpu_nodes(self) -> list[GpuNode]:
        return discovery.gpu_nodes(self._api, self._policy)

    def block(self, reasons: Mapping[str, str]) -> dict[str, str]:
        return blocks.block(self._api, reasons)

    def unblock(self, node: str) -> None:
        blocks.unblock(self._api, node)

    def notify(self, node: str, workload: Workload, message: str) -> None:
        pod = self._snapshot().pod(workload)
        if pod is None:
            return
        now = datetime.now(UTC).isoformat(timespec="seconds")
        about = {"apiVersion": "v1", "kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        event = {
            # Named after what it says, so that saying it again adds nothing.
            "metadata": {"name": f"{MANAGER}.{hashlib.sha256(f'{pod.uid} {message}'.encode()).hexdigest()[:32]}"},
            "involvedObject": about,
            "type": "Warning",
            "reason": "NodeNeedsRepair",
            "message": message[:LONGEST_EVENT],
            "source": {"component": MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        try:
            self._api.send("POST", f"/api/v1/namespaces/{pod.namespace}/events", event)
        except ApiError as error:
            if error.status != HTTPStatus.CONFLICT:
                raise

    def replace(self, node: str, workload: Workload) -> None:
        snapshot = self._snapshot()
        if (pod := snapshot.pod(workload)) and not pod.leaving:
            replicas.start_replacement(self._api, pod, snapshot)

    def request_checkpoint(self, node: str, workload: Workload, token: str) -> None:
        snapshot = self._snapshot()
        if pod := snapshot.pod(workload):
            self._set_checkpoint_request(_ranks(pod, snapshot), token)

    def evict(self, node: str, workload: Workload, force: bool = False, avoid: Collection[str] = ()) -> None:
        snapshot = self._snapshot()
        pod = snapshot.pod(workload)
        if pod is None:
            return
        if force:
            eviction.force_out(self._api, _ranks(pod, snapshot))
        elif not pod.leaving:
            if workload.replaced and not replicas.is_surplus(pod, snapshot):
                raise SchedulerError(f"Cannot evict {pod}: its replacement is no longer ready.")
            eviction.evict(self._api, _ranks(pod, snapshot))
        replicas.drop_extra(self._api, pod, snapshot)

    def tidy(self, node: str) -> None:
        if not is_name(node):
            return
        snapshot = self._snapshot()
        pods = snapshot.pods_on(node)
        replicas.undo(self._api, node, pods)
        for pod in pods:
            if CHECKPOINT_REQUEST in pod.annotations:
                self._set_checkpoint_request(_ranks(pod, snapshot), None)

    def set_admissions(self, paused: bool) -> None:
        admissions.set_admissions(self._api, self._policy.low_priority_queues, paused)

    def _snapshot(self) -> Snapshot:
        return Snapshot(self._api, GpuResources(self._policy.gpu_resources))

    def _set_checkpoint_request(self, ranks: list[Pod], token: str | None) -> None:
        for rank in ranks:
            if rank.annotations.get(CHECKPOINT_REQUEST) != token:
                update_pod(self._api, rank, lambda _: {"metadata": {"annotations": {CHECKPOINT_REQUEST: token}}})


def _ranks(pod: Pod, snapshot: Snapshot) -> list[Pod]:
    """The pod's whole group, with the pod last: while it is untouched, the next run knows to finish the job."""
    # Once the pod is leaving, the other ranks may be the group's next run.
    ranks = [] if pod.leaving else snapshot.group(pod)[1]
    return [*(rank for rank in ranks if rank.uid != pod.uid), pod]
