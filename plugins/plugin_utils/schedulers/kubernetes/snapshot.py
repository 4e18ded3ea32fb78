"""The pods of a cluster and what stands behind them, each read at most once, and only when asked for."""

from collections import defaultdict
from functools import cached_property

from ...core.work import WorkClass, Workload
from ...core.work_classes import from_annotations
from .api import Api, ApiError, Json
from .gpus import DRA, GpuResources
from .pods import Pod

_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class Snapshot:
    """With `whole`, each kind of object is listed once for the cluster. Without, only what one node's pods need."""

    def __init__(self, api: Api, resources: GpuResources, whole: bool = False) -> None:
        self._api, self._resources, self._whole = api, resources, whole
        self._families: dict[str, dict[tuple[str, str], list[Pod]]] = {}
        self._objects: dict[str, dict[tuple[str, str], Json]] = {}

    def pods_on(self, node: str) -> list[Pod]:
        if self._whole:
            return self._by_node.get(node, [])
        return self._pods("/api/v1/pods", f"spec.nodeName={node},{_UNFINISHED}")

    def pod(self, workload: Workload) -> Pod | None:
        """The workload's pod as it is now, or None if it has ended. Another pod may have taken its name."""
        namespace, _, name = workload.name.removeprefix("pod ").partition("/")
        pods = self._pods(f"/api/v1/namespaces/{namespace}/pods", f"metadata.name={name},{_UNFINISHED}")
        return next((pod for pod in pods if pod.uid == workload.id), None)

    def group(self, pod: Pod) -> tuple[str, list[Pod]]:
        """The name of the pod's group and its other ranks, or nothing if it runs alone."""
        name = _group_name(pod)
        others = [rank for rank in self._family(pod, name) if rank.uid != pod.uid] if name else []
        return (name, others) if others else ("", [])

    def replicas(self, pod: Pod) -> list[Pod]:
        return self._family(pod, f"Deployment {pod.managed_by('Deployment')}")

    def deployment(self, pod: Pod) -> Json | None:
        return self._named("/apis/apps/v1", "deployments", pod.namespace, pod.managed_by("Deployment"))

    def job(self, pod: Pod) -> Json | None:
        return self._named("/apis/batch/v1", "jobs", pod.namespace, pod.managed_by("Job"))

    def claim(self, pod: Pod, name: str) -> Json | None:
        """A DRA claim, or None if it cannot be read."""
        try:
            return self._named(self._dra, "resourceclaims", pod.namespace, name) if self._dra else None
        except ApiError:
            self._dra = None
            return None

    @cached_property
    def _dra(self) -> str | None:
        return self._api.group(DRA)

    @cached_property
    def _all_pods(self) -> list[Pod]:
        return self._pods("/api/v1/pods", _UNFINISHED)

    @cached_property
    def _by_node(self) -> dict[str, list[Pod]]:
        by_node = defaultdict(list)
        for pod in self._all_pods:
            by_node[pod.node].append(pod)
        return by_node

    def _pods(self, path: str, selector: str) -> list[Pod]:
        return [Pod.read(pod, self._resources) for pod in self._api.items(path, fieldSelector=selector)]

    def _scope(self, namespace: str) -> str:
        return "" if self._whole else f"/namespaces/{namespace}"

    def _family(self, pod: Pod, name: str) -> list[Pod]:
        """The pods of one group or Deployment that are not yet leaving."""
        scope = self._scope(pod.namespace)
        if scope not in self._families:
            families = defaultdict(list)
            for other in self._pods(f"/api/v1{scope}/pods", _UNFINISHED) if scope else self._all_pods:
                if not other.leaving:
                    families[other.namespace, _group_name(other)].append(other)
                    families[other.namespace, f"Deployment {other.managed_by('Deployment')}"].append(other)
            self._families[scope] = families
        return self._families[scope].get((pod.namespace, name), [])

    def _named(self, group: str, plural: str, namespace: str, name: str) -> Json | None:
        if not name:
            return None
        path = f"{group}{self._scope(namespace)}/{plural}"
        if path not in self._objects:
            listed = self._api.items(path)
            self._objects[path] = {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in listed}
        return self._objects[path].get((namespace, name))


def _group_name(pod: Pod) -> str:
    if group := pod.labelled_group:
        return group
    # A Job's pods may be ranks or independent tasks. They count as ranks until their owner says otherwise.
    job = pod.managed_by("Job")
    together = job and from_annotations(pod.annotations).kind is not WorkClass.BATCH
    return f"Job {pod.namespace}/{job}" if together else ""
