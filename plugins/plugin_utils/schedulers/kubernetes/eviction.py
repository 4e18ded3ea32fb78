"""Making pods leave: all of a group or none, and within their disruption budgets."""

import time
from collections.abc import Mapping, Sequence
from http import HTTPStatus

from ...core.errors import SchedulerError
from .api import Api, ApiError, Json
from .pods import Pod

# The pod is gone, or its name now belongs to another.
_GONE = (HTTPStatus.NOT_FOUND, HTTPStatus.CONFLICT)


def evict(api: Api, pods: Sequence[Pod]) -> None:
    if len(pods) > 1:
        _check_budgets(api, pods)
        for pod in pods:
            _evict(api, pod, dry_run=True)
    for pod in pods:
        _evict(api, pod)


def force_out(api: Api, pods: Sequence[Pod]) -> None:
    """Pass over budgets. A pod keeps its grace period, and loses its record only when it has outstayed that."""
    for pod in pods:
        if pod.stop_by is None:
            try:
                _evict(api, pod)  # Unlike a deletion, this tells a Job that the failure is not the pod's.
            except SchedulerError:
                _delete(api, pod, {})
        elif pod.stop_by < time.time():
            _delete(api, pod, {"gracePeriodSeconds": 0})


def _evict(api: Api, pod: Pod, dry_run: bool = False) -> None:
    eviction = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"namespace": pod.namespace, "name": pod.name},
        "deleteOptions": {"preconditions": {"uid": pod.uid}},
    }
    try:
        api.send("POST", f"{pod.path}/eviction", eviction, {"dryRun": "All"} if dry_run else None)
    except ApiError as error:
        if not _is_gone(api, pod, error):
            raise SchedulerError(f"Cannot evict {pod}. {error.budget or error}") from None


def _delete(api: Api, pod: Pod, options: Json) -> None:
    try:
        api.send("DELETE", pod.path, {"preconditions": {"uid": pod.uid}, **options})
    except ApiError as error:
        if not _is_gone(api, pod, error):
            raise


def _is_gone(api: Api, pod: Pod, error: ApiError) -> bool:
    # A conflict can also come from a busy budget, so look.
    return error.status in _GONE and (api.find(pod.path) or {}).get("metadata", {}).get("uid") != pod.uid


def _check_budgets(api: Api, pods: Sequence[Pod]) -> None:
    """Dry runs judge each rank alone, so a budget with room for one would pass them all and then stop the second."""
    for budget in api.items(f"/apis/policy/v1/namespaces/{pods[0].namespace}/poddisruptionbudgets"):
        covered = [pod for pod in pods if pod.ready and selects(budget["spec"].get("selector"), pod.labels)]
        allowed = budget.get("status", {}).get("disruptionsAllowed", 0)
        if len(covered) > allowed:
            raise SchedulerError(
                f"Cannot evict {pods[-1]} with its group. The disruption budget {budget['metadata']['name']} "
                f"lets {allowed} of its {len(covered)} ranks go, and they must leave together."
            )


def selects(selector: Json | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    expressions = selector.get("matchExpressions", ())
    return selector.get("matchLabels", {}).items() <= labels.items() and all(_holds(e, labels) for e in expressions)


def _holds(expression: Json, labels: Mapping[str, str]) -> bool:
    key, operator = expression["key"], expression["operator"]
    found = labels.get(key) in expression["values"] if operator in ("In", "NotIn") else key in labels
    return found == (operator in ("In", "Exists"))
