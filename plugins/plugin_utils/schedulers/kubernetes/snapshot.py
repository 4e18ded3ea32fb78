"""The pods of a cluster and what stands behind them, each read at most once, and only when asked for."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property

from ...core.work import WorkClass, Workload
from ...core.work_classes import from_annotations
from .api import Api, ApiError, Json, annotations, is_name
from .gpus import DRA, GpuResources
from .pods import VOLCANO, VOLCANO_JOB, Pod

_PODS = "/api/v1/pods"
_UNFINISHED = ("status.phase!=Succeeded", "status.phase!=Failed")
_BULKY = ("template", "replicatedJobs", "ReplicaSpecs")


class Snapshot:
    """With `whole`, each kind of object is listed once for the cluster. Without, only what a few nodes' pods need."""

    def __init__(self, api: Api, resources: GpuResources, whole: bool = False) -> None:
        self._api, self._resources, self._whole = api, resources, whole
        self._families: dict[tuple[str, str] | None, dict[str, list[Pod]]] = {}
        self._objects: dict[tuple[str, str], dict[tuple[str, str], Json]] = {}
        self._groups: dict[tuple[str, str], str | None] = {}

    def pods_on(self, node: str) -> list[Pod]:
        if self._whole:
            return self._by_node.get(node, [])
        return self._pods(_PODS, f"spec.nodeName={node}")

    def pod(self, workload: Workload) -> Pod | None:
        """The workload's pod as it is now, or None if it has ended. Another pod may have taken its name."""
        namespace, _, name = workload.name.removeprefix("pod ").partition("/")
        pods = self._pods(_pods_in(namespace), f"metadata.name={name}")
        return next((pod for pod in pods if pod.uid == workload.id), None)

    def group(self, pod: Pod) -> tuple[str, list[Pod]]:
        """The name of the pod's group and the ranks that are not yet leaving, or nothing if it runs alone."""
        name = _group_name(pod)
        ranks = self._family(pod, name, pod.group_labels) if name else []
        return (name, ranks) if any(rank.uid != pod.uid for rank in ranks) else ("", [])

    def replicas(self, pod: Pod, deployment: Json) -> list[Pod]:
        return self._family(pod, _deployment_name(pod), deployment["spec"]["selector"].get("matchLabels", {}))

    def deployment(self, pod: Pod) -> Json | None:
        return self._named("/apis/apps/v1", "deployments", pod.namespace, pod.managed_by("Deployment"))

    def job(self, pod: Pod) -> Json | None:
        return self._named("/apis/batch/v1", "jobs", pod.namespace, pod.managed_by("Job"))

    def job_set(self, pod: Pod, name: str) -> Json | None:
        return self._if_readable("jobset.x-k8s.io", "jobsets", pod.namespace, name)

    def kubeflow_job(self, pod: Pod, kind: str) -> Json | None:
        return self._if_readable("kubeflow.org/v1", f"{kind.lower()}s", pod.namespace, pod.managed_by(kind))

    def volcano_job(self, pod: Pod) -> Json | None:
        return self._if_readable(VOLCANO, "jobs", pod.namespace, pod.managed_by(VOLCANO_JOB))

    def claim(self, pod: Pod, name: str) -> Json | None:
        return self._if_readable(DRA, "resourceclaims", pod.namespace, name)

    @cached_property
    def _all_pods(self) -> list[Pod]:
        return self._pods(_PODS)

    @cached_property
    def _by_node(self) -> dict[str, list[Pod]]:
        by_node = defaultdict(list)
        for pod in self._all_pods:
            by_node[pod.node].append(pod)
        return by_node

    def _pods(self, path: str, *fields: str, **selectors: str) -> list[Pod]:
        listed = self._api.items(path, fieldSelector=",".join([*fields, *_UNFINISHED]), **selectors)
        return [Pod.read(pod, self._resources) for pod in listed]

    def _family(self, pod: Pod, name: str, shared_labels: Mapping[str, str]) -> list[Pod]:
        """The pods of one group or Deployment that are not yet leaving. The labels only narrow the search."""
        selector = ",".join(f"{key}={value}" for key, value in shared_labels.items())
        search = None if self._whole else (pod.namespace, selector)
        if search not in self._families:
            found = self._pods(_pods_in(pod.namespace), labelSelector=selector) if search else self._all_pods
            self._families[search] = _by_family(found)
        return self._families[search].get(name, [])

    def _if_readable(self, group: str, plural: str, namespace: str, name: str) -> Json | None:
        """An object of a kind that the cluster may lack, or that the account may have no right to list."""
        kind = group, plural
        try:
            if kind not in self._groups:
                # Where several operators share a group, its preferred version may be another's.
                self._groups[kind] = f"/apis/{group}" if "/" in group else self._api.group(group)
            return self._named(path, plural, namespace, name) if (path := self._groups[kind]) else None
        except ApiError:
            self._groups[kind] = None
            return None

    def _named(self, group: str, plural: str, namespace: str, name: str) -> Json | None:
        if not is_name(name):
            return None
        path = f"{group}/{plural}" if self._whole else f"{group}/namespaces/{namespace}/{plural}"
        # A namespace keeps its finished Jobs by the thousand, while a group has a claim for every rank.
        only = "" if self._whole or plural == "resourceclaims" else f"metadata.name={name}"
        if (path, only) not in self._objects:
            listed = map(_slim, self._api.items(path, fieldSelector=only))
            found = {(each["metadata"]["namespace"], each["metadata"]["name"]): each for each in listed}
            self._objects[path, only] = found
        return self._objects[path, only].get((namespace, name))


def _slim(thing: Json) -> Json:
    """Without the parts that take most of its memory."""
    thing["metadata"].pop("managedFields", None)
    annotations(thing).pop("kubectl.kubernetes.io/last-applied-configuration", None)
    thing["spec"] = {key: part for key, part in thing["spec"].items() if not key.endswith(_BULKY)}
    for task in thing["spec"].get("tasks", ()):
        task.pop("template", None)
    return thing


def _pods_in(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


def _by_family(pods: list[Pod]) -> dict[str, list[Pod]]:
    families = defaultdict(list)
    for pod in pods:
        for family in (_group_name(pod), _deployment_name(pod)):
            if family and not pod.leaving:
                families[family].append(pod)
    return families


def _deployment_name(pod: Pod) -> str:
    name = pod.managed_by("Deployment")
    return name and f"Deployment {pod.namespace}/{name}"


def _group_name(pod: Pod) -> str:
    if group := pod.labelled_group:
        return group
    # A Job's pods may be ranks or independent tasks. They count as ranks until their owner says otherwise.
    job = pod.managed_by("Job")
    together = job and from_annotations(pod.annotations).kind is not WorkClass.BATCH
    return f"Job {pod.namespace}/{job}" if together else ""
