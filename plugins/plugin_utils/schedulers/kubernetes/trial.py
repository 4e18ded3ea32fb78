"""A canary pod that tolerates our block, and a taint that only low-priority work tolerates."""

import hashlib
import math
from collections.abc import Callable
from functools import partial
from http import HTTPStatus

from ...core.errors import SchedulerError
from ...core.steps import Verdict
from ...core.trial_settings import TrialPolicy
from ..trial import Progress, Trial, poll
from . import blocks
from .api import Api, ApiError, Json, is_name
from .blocks import CORDON, PROBATION
from .gpus import GpuResources, NodeGpus
from .pods import CANARY_LABEL, CANARY_PREFIX

GRACE_SECONDS = 5
QUOTED = 400


class KubernetesTrial(Trial):
    def __init__(self, policy: TrialPolicy) -> None:
        super().__init__(policy)
        self._api = Api(policy)
        self._pods = f"/api/v1/namespaces/{policy.canary_namespace}/pods"

    def _start_canary(self, node: str, gpus: float) -> Callable[[], Progress]:
        found = self._api.find(f"{blocks.NODES}/{node}") if is_name(node) else None
        if not found:
            raise SchedulerError(blocks.no_such_node(node))
        if not (blocks.has_our_block(found) and blocks.is_cordoned(found)):
            raise SchedulerError(f"{node} is not under gpufleet's block, so no canary was started.")
        try:
            pod = self._api.send("POST", self._pods, self._canary_pod(found, gpus))
        except ApiError as error:
            if error.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
                raise
            raise SchedulerError(f"{error} A canary also needs deploy/rbac-canary.yml.") from None
        return lambda: _progress(self._api.find(f"{self._pods}/{pod['metadata']['name']}"))

    def _canary_pod(self, node: Json, gpus: float) -> Json:
        name, policy = node["metadata"]["name"], self._policy
        here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
        # Kubernetes' own taints say that the node is unfit, and a canary must not get past those.
        taints = {taint["key"] for taint in node["spec"].get("taints", ())}
        tolerated = sorted({CORDON, *(key for key in taints if not key.startswith("node.kubernetes.io/"))})
        container = {
            "name": "canary",
            "image": policy.canary_image,
            "command": [word.replace("$", "$$") for word in policy.canary_command],  # The kubelet expands $(NAME).
            "resources": {"limits": self._all_gpus(node, gpus)},
            "terminationMessagePolicy": "FallbackToLogsOnError",
        }
        return {
            "metadata": {"generateName": CANARY_PREFIX, "labels": {CANARY_LABEL: _label(name)}},
            "spec": {
                "containers": [container],
                "affinity": {
                    "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [here]}}
                },
                "tolerations": [{"key": key, "operator": "Exists"} for key in tolerated],
                "restartPolicy": "Never",
                "activeDeadlineSeconds": math.ceil(policy.canary_timeout),
                "terminationGracePeriodSeconds": GRACE_SECONDS,
                "automountServiceAccountToken": False,
            },
        }

    def _all_gpus(self, node: Json, gpus: float) -> dict[str, int]:
        allocatable = NodeGpus.read(node, GpuResources(self._policy.gpu_resources), "allocatable")
        amounts = {name: amount for name, amount in allocatable.amounts.items() if amount}
        if not amounts or (allocatable.offered is not None and allocatable.offered < gpus):
            raise SchedulerError(
                f"Kubernetes offers {allocatable.offered or 0:g} of the {gpus:g} GPUs of {node['metadata']['name']} "
                "as gpufleet_gpu_resources, so no canary was started."
            )
        return amounts

    def _clear_canary(self, node: str) -> None:
        def left() -> list[Json]:
            return list(self._api.items(self._pods, labelSelector=f"{CANARY_LABEL}={_label(node)}"))

        if not (pods := left()):
            return
        for pod in pods:
            try:
                self._api.send("DELETE", f"{self._pods}/{pod['metadata']['name']}")
            except ApiError as error:
                if error.status != HTTPStatus.NOT_FOUND:
                    raise
        if poll(left, lambda pods: not pods, GRACE_SECONDS + self._policy.scheduler_timeout):
            raise SchedulerError(f"The canary on {node} was deleted and has not ended. Does its kubelet answer?")

    def _set_restricted(self, node: str, restricted: bool) -> None:
        change = partial(_tainted, restricted=restricted)
        found = is_name(node) and self._api.update(f"{blocks.NODES}/{node}", change)
        if restricted and not found:
            raise SchedulerError(blocks.no_such_node(node))


def _label(node: str) -> str:
    """A node's name may be too long for a label."""
    return hashlib.sha256(node.encode()).hexdigest()[:32]


def _tainted(node: Json, restricted: bool) -> Json | None:
    taints = node["spec"].get("taints", [])
    others = [taint for taint in taints if taint["key"] != PROBATION]
    if restricted == (others != taints):
        return None
    return {"spec": {"taints": [*others, {"key": PROBATION, "effect": "NoSchedule"}] if restricted else others}}


def _progress(pod: Json | None) -> Progress:
    if pod is None or "deletionTimestamp" in pod["metadata"]:
        return Progress("Someone deleted the pod.", Verdict.ERROR)
    status = pod["status"]
    state: Json = next((container["state"] for container in status.get("containerStatuses", ())), {})
    if status["phase"] == "Succeeded":
        return Progress("The scheduler placed the pod, and it succeeded.", Verdict.PASS)
    if status["phase"] == "Failed":
        ended = state.get("terminated", {})
        # The pod has a reason of its own when the kubelet refused, evicted or timed it out.
        if status.get("reason") or ended.get("reason") not in ("Error", "OOMKilled"):
            return Progress(f"The pod did not run to its end. {_why(status) or _why(ended)}".strip(), Verdict.ERROR)
        return Progress(f"The pod exited with status {ended['exitCode']}. {_why(ended)}", Verdict.FAIL)
    unmet = (each for each in status.get("conditions", ()) if each["status"] == "False")
    why = _why(state.get("waiting") or next(unmet, {}))
    return Progress(f"The pod is {status['phase']}. {why}".strip())


def _why(status: Json) -> str:
    message = " ".join(status.get("message", "").split())[-QUOTED:]
    return ": ".join(filter(None, [status.get("reason"), message]))
