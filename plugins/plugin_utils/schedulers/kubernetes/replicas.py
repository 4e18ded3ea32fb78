"""Getting a replica's replacement ready before the replica leaves.

A Deployment is given one more replica, and the same patch records for which pod. Where an autoscaler or a deployment
tool would undo that, the pod is detached from its ReplicaSet instead: it keeps serving while the ReplicaSet makes up
for it. Either way one patch holds both the change and its record, so a run may be killed at any point.
"""

from functools import partial
from typing import NoReturn

from ...core.errors import SchedulerError
from ...core.work_classes import from_annotations
from .api import Api, Json, annotations, labels, record, written
from .pods import DETACHED, TEMPLATE_HASH, Pod, controller_of, update_pod
from .snapshot import Snapshot

SURGE = "gpufleet.io/surge"
# Makes the ReplicaSet choose this pod when it shrinks again, even if it has not yet seen the eviction.
_COST, _LOWEST_COST = "controller.kubernetes.io/pod-deletion-cost", "-2147483647"


def start_replacement(api: Api, pod: Pod, snapshot: Snapshot) -> None:
    if DETACHED in pod.annotations:
        return
    deployment = _replaceable_in(pod, snapshot)
    overruled = SURGE in labels(deployment) and not _extras(deployment)
    if overruled or _is_autoscaled(api, pod):
        update_pod(api, pod, partial(_detached, deployment=pod.managed_by("Deployment")))
    elif pod.uid not in _extras(deployment):
        update_pod(api, pod, _cheapest_to_delete)
        api.update(_path(deployment), lambda now: _with_extras(now, _extras(now) | {pod.uid: pod.node}), deployment)


def is_surplus(pod: Pod, snapshot: Snapshot) -> bool:
    """Whether the Deployment keeps all the ready replicas that its owner asked for, should this pod go."""
    if _COST not in pod.annotations and DETACHED not in pod.annotations:
        return False  # Saves reading the Deployments of a healthy fleet.
    deployment = snapshot.deployment(pod)
    if deployment is None:
        return DETACHED in pod.annotations
    extras = _extras(deployment)
    ready = [replica for replica in snapshot.replicas(pod, deployment) if replica.ready]
    spare: int = len(ready) - (deployment["spec"]["replicas"] - len(extras))
    if not pod.ready:
        return spare >= 0
    # Several replicas may wait to leave, and one spare must free only one of them.
    waiting = sorted(replica.uid for replica in ready if replica.uid in extras or DETACHED in replica.annotations)
    return pod.uid in waiting[: max(spare, 0)]


def drop_extra(api: Api, pod: Pod, snapshot: Snapshot) -> None:
    """Take back the extra replica of a pod that was evicted, or the ReplicaSet would replace that pod twice."""
    if _COST in pod.annotations and (deployment := snapshot.deployment(pod)):
        api.update(_path(deployment), partial(_without, gone=pod.uid), deployment)


def undo(api: Api, node: str, pods: list[Pod]) -> None:
    for deployment in list(api.items("/apis/apps/v1/deployments", labelSelector=SURGE)):
        api.update(_path(deployment), partial(_without, gone=node), deployment)
    for pod in pods:
        if DETACHED in pod.annotations or pod.annotations.get(_COST) == _LOWEST_COST:
            update_pod(api, pod, _as_it_was)


def _replaceable_in(pod: Pod, snapshot: Snapshot) -> Json:
    """The pod's Deployment, if that can safely run one replica more."""
    if pod.bypass:
        _refuse(pod, f"{pod.bypass}, so the replacement could land on the same node")
    if group := snapshot.group(pod)[0]:
        _refuse(pod, f"it is one rank of {group}")
    deployment = snapshot.deployment(pod)
    if deployment is None:
        manager = f"its {pod.controller.kind}" if pod.controller else "a pod without a controller"
        _refuse(pod, f"only a Deployment can run a spare replica, and {manager} cannot")
    if owner := controller_of(deployment):
        _refuse(pod, f"its Deployment is run by {owner.kind} {owner.name}, which would undo the change")
    if deployment["spec"]["strategy"]["type"] == "Recreate" and from_annotations(pod.annotations).kind is None:
        _refuse(pod, "its Deployment's Recreate strategy may mean that two must not run at once; declare its class")
    return deployment


def _refuse(pod: Pod, why: str) -> NoReturn:
    raise SchedulerError(f"Cannot start a replacement for {pod}: {why}.")


def _path(deployment: Json) -> str:
    return "/apis/apps/v1/namespaces/{namespace}/deployments/{name}".format_map(deployment["metadata"])


def _is_autoscaled(api: Api, pod: Pod) -> bool:
    scalers = api.items(f"/apis/autoscaling/v2/namespaces/{pod.namespace}/horizontalpodautoscalers")
    targets = (scaler["spec"]["scaleTargetRef"] for scaler in scalers)
    return any((target["kind"], target["name"]) == pod.controller for target in targets)


def _surge(deployment: Json) -> Json:
    # A rollback can bring an old annotation back, but not the label.
    return record(deployment, SURGE) if SURGE in labels(deployment) else {}


def _extras(deployment: Json) -> dict[str, str]:
    """The node of each pod that has an extra replica. Once someone else sets the count, all of it is theirs."""
    surge = _surge(deployment)
    return surge.get("pods", {}) if surge.get("replicas") == deployment["spec"]["replicas"] else {}


def _with_extras(deployment: Json, extras: dict[str, str]) -> Json:
    replicas = deployment["spec"]["replicas"] - len(_extras(deployment)) + len(extras)
    label, annotation = ("true", written({"replicas": replicas, "pods": extras})) if extras else (None, None)
    return {"metadata": {"labels": {SURGE: label}, "annotations": {SURGE: annotation}}, "spec": {"replicas": replicas}}


def _without(deployment: Json, gone: str) -> Json | None:
    """Take back the extra replicas of one pod, or of one node."""
    if not any(gone in entry for entry in _surge(deployment).get("pods", {}).items()):
        return None
    return _with_extras(deployment, {uid: node for uid, node in _extras(deployment).items() if gone not in (uid, node)})


def _cheapest_to_delete(pod: Json) -> Json | None:
    return None if _COST in annotations(pod) else {"metadata": {"annotations": {_COST: _LOWEST_COST}}}


def _detached(pod: Json, deployment: str) -> Json | None:
    if TEMPLATE_HASH not in labels(pod):
        return None
    note = written({"deployment": deployment, "hash": labels(pod)[TEMPLATE_HASH]})
    return {"metadata": {"labels": {TEMPLATE_HASH: None}, "annotations": {DETACHED: note}}}


def _as_it_was(pod: Json) -> Json:
    cost, template = annotations(pod).get(_COST), record(pod, DETACHED).get("hash")
    kept = {DETACHED: None, _COST: None if cost == _LOWEST_COST else cost}
    return {"metadata": {"labels": {TEMPLATE_HASH: template} if template else {}, "annotations": kept}}
