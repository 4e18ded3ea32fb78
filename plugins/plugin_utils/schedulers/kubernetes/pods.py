"""The facts about a pod that matter here. A fleet's pods are cut down to these as each page arrives."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Self

from ....module_utils.probes import detectors
from .api import Api, Json, annotations, labels, record, setters
from .blocks import CORDON, TAINT
from .gpus import GpuResources

CANARY_LABEL = "gpufleet.io/canary"
CANARY_PREFIX = "gpufleet-canary-"
TEMPLATE_HASH = "pod-template-hash"
DETACHED = "gpufleet.io/detached"
# A pre-flight container reports here, and keeps nothing.
_REPORTS = f"/{detectors.FOLDER}"
VOLCANO, VOLCANO_JOB = "batch.volcano.sh", "Volcano job"
_KUEUE_GROUP = "kueue.x-k8s.io/pod-group-name"
_STATUSES = ("initContainerStatuses", "containerStatuses")

# Each kind of group, and the labels whose values name one. The first kind that fits wins.
_GROUP_LABELS = {
    "JobSet": ("jobset.sigs.k8s.io/jobset-name",),
    "LeaderWorkerSet": ("leaderworkerset.sigs.k8s.io/name", "leaderworkerset.sigs.k8s.io/group-index"),
    "Kubeflow job": ("training.kubeflow.org/job-name",),
    VOLCANO_JOB: ("volcano.sh/job-name",),
    "Ray cluster": ("ray.io/cluster",),
    "Kueue pod group": (_KUEUE_GROUP,),
    "pod group": ("scheduling.x-k8s.io/pod-group",),
}


class Controller(NamedTuple):
    kind: str
    name: str


class Volumes(NamedTuple):
    """The names of the volumes that a pod can write to."""

    on_node: tuple[str, ...]
    in_memory: tuple[str, ...]
    claimed: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Pod:
    uid: str
    namespace: str
    name: str
    node: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    controller: Controller | None
    requests: Mapping[str, int]
    claims: tuple[str, ...]
    """Its DRA claims. One that was not yet made from its template has an empty name."""
    volumes: Volumes
    started_at: float | None
    stop_by: float | None
    """When its grace period ends, if it was told to stop."""
    ready: bool
    restart_policy: str
    restarts: int
    """How often its containers were started again in place."""
    probed: bool
    """It has a readiness probe, as a server does."""
    terminal: bool
    pinned: bool
    """Its creator chose the node, and no scheduler did."""
    tolerates_block: bool

    @classmethod
    def read(cls, pod: Json, resources: GpuResources) -> Self:
        metadata, spec, status = pod["metadata"], pod["spec"], pod.get("status", {})
        return cls(
            uid=metadata["uid"],
            namespace=metadata["namespace"],
            name=metadata["name"],
            node=spec.get("nodeName", ""),
            labels=labels(pod),
            annotations={key: value for key, value in annotations(pod).items() if not key.startswith("kubectl.")},
            controller=_controller(pod),
            requests=resources.requested(spec),
            claims=_claims(spec, status),
            volumes=_volumes(spec),
            started_at=_moment(status.get("startTime")),
            stop_by=_moment(metadata.get("deletionTimestamp")),
            ready=is_ready(pod) is True,
            restart_policy=spec.get("restartPolicy", "Always"),
            restarts=sum(each.get("restartCount", 0) for kind in _STATUSES for each in status.get(kind, ())),
            probed=any("readinessProbe" in container for container in spec["containers"]),
            terminal=any(container.get("tty") and container.get("stdin") for container in spec["containers"]),
            pinned=bool(setters(pod, "nodeName")),
            tolerates_block=all(tolerates(spec, taint) for taint in (TAINT, CORDON)),
        )

    def __str__(self) -> str:
        return f"pod {self.namespace}/{self.name}"

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @property
    def leaving(self) -> bool:
        return self.stop_by is not None

    @property
    def resident(self) -> bool:
        """It stays through a repair. A daemon that takes GPUs is someone's work, unless it would only come back."""
        daemon = bool(self.managed_by("DaemonSet")) and (self.tolerates_block or not any(self.requests.values()))
        canary = CANARY_LABEL in self.labels and self.name.startswith(CANARY_PREFIX)
        return daemon or canary or "kubernetes.io/config.mirror" in self.annotations

    def managed_by(self, kind: str) -> str:
        """The name of its controller, if that is of this kind."""
        return self.controller.name if self.controller and self.controller.kind == kind else ""

    @property
    def labelled_group(self) -> str:
        kind = self._group_kind
        return kind and "/".join([f"{kind} {self.namespace}", *map(self._group_value, _GROUP_LABELS[kind])])

    @property
    def group_labels(self) -> dict[str, str]:
        """Labels that every pod of its group, or else of its Job, has too."""
        keys = _GROUP_LABELS.get(self._group_kind, ("job-name",))
        return {key: self.labels[key] for key in keys if key in self.labels}

    @property
    def _group_kind(self) -> str:
        return next((kind for kind, keys in _GROUP_LABELS.items() if all(map(self._group_value, keys))), "")

    def _group_value(self, key: str) -> str:
        """Kueue also takes a group's name from an annotation."""
        return self.labels.get(key) or (self.annotations.get(key, "") if key == _KUEUE_GROUP else "")

    @property
    def bypass(self) -> str:
        if self.pinned:
            return "it names its node in nodeName"
        return "it tolerates the cordon and the repair taint" if self.tolerates_block else ""


def update_pod(api: Api, pod: Pod, change: Callable[[Json], Json | None]) -> None:
    """Change this very pod, and never a later one of the same name."""
    api.update(pod.path, lambda now: change(now) if now["metadata"]["uid"] == pod.uid else None)


def is_ready(thing: Json) -> bool | None:
    """A pod's or a node's Ready condition, or None if it has none."""
    conditions = thing.get("status", {}).get("conditions", ())
    return next((condition["status"] == "True" for condition in conditions if condition["type"] == "Ready"), None)


def controller_of(thing: Json) -> Controller | None:
    for owner in thing["metadata"].get("ownerReferences", ()):
        if owner.get("controller"):
            # Volcano calls its kind Job too.
            is_volcano = owner["kind"] == "Job" and owner.get("apiVersion", "").startswith(f"{VOLCANO}/")
            return Controller(VOLCANO_JOB if is_volcano else owner["kind"], owner["name"])
    return None


def _controller(pod: Json) -> Controller | None:
    if deployment := record(pod, DETACHED).get("deployment"):
        return Controller("Deployment", str(deployment))
    owner, template = controller_of(pod), labels(pod).get(TEMPLATE_HASH)
    if owner and owner.kind == "ReplicaSet" and template:
        return Controller("Deployment", owner.name.removesuffix(f"-{template}"))
    return owner


def _claims(spec: Json, status: Json) -> tuple[str, ...]:
    made = {claim["name"]: claim.get("resourceClaimName") for claim in status.get("resourceClaimStatuses", ())}
    names = [claim.get("resourceClaimName") or made.get(claim["name"], "") for claim in spec.get("resourceClaims", ())]
    if extended := status.get("extendedResourceClaimStatus"):
        names.append(extended["resourceClaimName"])
    # A status without a name says that the template needed no claim.
    return tuple(name for name in names if name is not None)


def _volumes(spec: Json) -> Volumes:
    containers: Iterable[Json] = (*spec.get("initContainers", ()), *spec["containers"])
    mounts = (mount for container in containers for mount in container.get("volumeMounts", ()))
    writable = {mount["name"] for mount in mounts if not mount.get("readOnly")}
    on_node, in_memory, claimed = list[str](), list[str](), list[str]()
    for volume in spec.get("volumes", ()):
        name = volume["name"]
        if "emptyDir" in volume:
            (in_memory if volume["emptyDir"].get("medium") else on_node).append(f"emptyDir {name}")
        elif "ephemeral" in volume:
            on_node.append(f"ephemeral volume {name}")
        elif "hostPath" in volume and name in writable and volume["hostPath"]["path"].rstrip("/") != _REPORTS:
            on_node.append(f"hostPath {volume['hostPath']['path']}")
        elif "persistentVolumeClaim" in volume and name in writable:
            claimed.append(volume["persistentVolumeClaim"]["claimName"])
    return Volumes(tuple(on_node), tuple(in_memory), tuple(claimed))


def tolerates(spec: Json, taint: str) -> bool:
    return any(
        rule.get("key", taint) == taint and rule.get("effect", "NoSchedule") == "NoSchedule" and not rule.get("value")
        for rule in spec.get("tolerations", ())
    )


def _moment(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None
