"""Nodes and their pods, as the views that the core decides on."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace

from ...core.scheduler_settings import SchedulerPolicy
from ...core.work import NodeView, WorkClass, Workload
from ...core.work_classes import PREFIX, from_annotations
from . import blocks, classes, replicas, restarts
from .api import PAGE, Api, Json, is_name, labels
from .gpus import GpuResources, NodeGpus
from .pods import Pod, is_ready
from .snapshot import Snapshot

# In a cluster of more than a page, this many nodes are cheaper to ask about one by one.
_FEW = 20
_CONTROL_ROLES = {f"node-role.kubernetes.io/{role}" for role in ("control-plane", "controlplane", "master", "etcd")}


class Survey:
    def __init__(self, api: Api, policy: SchedulerPolicy, names: Collection[str]) -> None:
        self._api, self._names, self._drivers = api, names, policy.gpu_drivers
        self._resources = GpuResources(policy.gpu_resources)
        self._whole = len(names) > _FEW or (len(names) > 1 and api.count(blocks.NODES) <= PAGE)
        self._snapshot = Snapshot(api, self._resources, self._whole)
        self._node_gpus: dict[str, NodeGpus] = {}
        self._taken_by_group: dict[str, tuple[float, dict[str, float]]] = {}
        self._no_restart: dict[str, str] = {}

    def views(self) -> dict[str, NodeView]:
        at = time.time()
        # Nodes come first: a pod that landed before a cordon that we see is then in the list of pods.
        nodes = {node["metadata"]["name"]: self._node_view(node, at) for node in self._list_nodes()}
        return {
            name: self._with_work(name, nodes[name]) if name in nodes else NodeView(at, blocks.no_such_node(name))
            for name in self._names
        }

    def _list_nodes(self) -> Iterator[Json]:
        if self._whole:
            yield from self._api.items(blocks.NODES)
        else:
            for name in filter(is_name, self._names):
                yield from self._api.items(blocks.NODES, fieldSelector=f"metadata.name={name}")

    def _node_view(self, node: Json, at: float) -> NodeView:
        gpus = self._node_gpus[node["metadata"]["name"]] = NodeGpus.read(node, self._resources, "allocatable")
        return NodeView(
            at=at,
            ready=is_ready(node),
            closed=blocks.is_cordoned(node),
            ours=blocks.has_our_block(node),
            theirs=blocks.their_block(node, usual_taints={"nvidia.com/gpu", *gpus.amounts}),
            boot_id=node["status"].get("nodeInfo", {}).get("bootID", ""),
            gpus=gpus.offered,
            control=not _CONTROL_ROLES.isdisjoint(labels(node)),
            labels={key: value for key, value in labels(node).items() if key.startswith(PREFIX)},
        )

    def _with_work(self, name: str, view: NodeView) -> NodeView:
        pods = self._snapshot.pods_on(name)
        work = tuple(self._workload(pod, view.ours) for pod in pods if not pod.resident)
        residents = {pod.uid: str(pod) for pod in pods if pod.resident}
        return replace(view, work=work, residents=tuple(residents.values()), resident_ids=tuple(residents))

    def _workload(self, pod: Pod, blocked: bool) -> Workload:
        declared, gpus = from_annotations(pod.annotations), self._gpus(pod, pod.node)
        group, ranks = self._snapshot.group(pod)
        kind = classes.classify(pod, declared, gpus, grouped=bool(group))
        movable = classes.may_be_moved(kind, declared)
        no_restart = restarts.why_not_by_itself(pod)
        # Whoever is asked to interrupt work on a blocked node must also know whether that ends it for good.
        if not no_restart and (movable or blocked):
            no_restart = self._why_not_together(pod, group, ranks)
        workload = Workload(
            id=pod.uid,
            name=str(pod),
            kind=kind,
            owner=declared.owner or pod.namespace,
            gpus=gpus,
            started_at=pod.started_at,
            restart=no_restart or f"by its {' '.join(pod.controller or ())}",
            restart_time=declared.restart_time,
            checkpoint=declared.checkpoint,
            group=group,
            group_gpus=self._group_gpus(pod, group, ranks),
            local_data=classes.local_data(pod, declared),
            bypass=pod.bypass,
            replaced=kind is WorkClass.INFERENCE and replicas.is_surplus(pod, self._snapshot),
            leaving=pod.leaving,
            note=declared.note,
        )
        if movable and no_restart:
            return replace(workload, kind=WorkClass.UNKNOWN, checkpoint="", note=f"It is not moved: {no_restart}.")
        return workload

    def _why_not_together(self, pod: Pod, group: str, ranks: list[Pod]) -> str:
        if (key := group or pod.uid) not in self._no_restart:
            self._no_restart[key] = restarts.why_not_together(ranks or [pod], self._snapshot)
        return self._no_restart[key]

    def _group_gpus(self, pod: Pod, group: str, ranks: list[Pod]) -> float:
        if group not in self._taken_by_group:
            taken: dict[str, float] = defaultdict(float)
            for rank in ranks:
                if rank.node:
                    taken[rank.node] += self._gpus(rank, pod.node)
            self._taken_by_group[group] = sum(taken.values()), taken
        total, taken = self._taken_by_group[group]
        return total - taken[pod.node]

    def _gpus(self, pod: Pod, like_node: str) -> float:
        """A pod's physical GPUs. On a node that this survey did not read, they are divided as on `like_node`."""
        node = self._node_gpus.get(pod.node) or self._node_gpus[like_node]
        claimed = sum(node.claimed(self._snapshot.claim(pod, name), self._drivers) for name in pod.claims)
        # A request that DRA serves shows twice: as itself, and as the claim made for it.
        return max(node.physical(pod.requests), claimed)
