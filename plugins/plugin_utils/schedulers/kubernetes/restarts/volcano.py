"""Whether a Volcano job outlives an eviction. Without a policy that applies, it only makes the pods anew."""

from collections.abc import Iterator, Sequence

from ..api import Json
from ..pods import Pod
from ..snapshot import Snapshot
from .jobs import EVICTED, UNREADABLE

_PENDING = "PodPending"
# A pod fails, is gone, and its successor waits for a node. Only the failure has an exit code.
_EVENTS = (*(("PodFailed", code) for code in EVICTED), ("PodEvicted", 0), (_PENDING, 0))
_DEFAULT_MAX_RETRY = 3


def why_not(pods: Sequence[Pod], snapshot: Snapshot) -> str:
    if not (job := snapshot.volcano_job(pods[0])):
        return f"its Volcano job {UNREADABLE}"
    retries = 0
    for event, action in _actions(job["spec"], {pod.labels.get("volcano.sh/task-spec") for pod in pods}):
        # Nothing limits how often a pod that finds no node is restarted for it.
        if event == _PENDING or not action.startswith("Restart"):
            return f"its Volcano job's policy, {action} on {event}, could end the job"
        retries = max(retries, 1 if action == "RestartJob" else len(pods))
    # The restart that reaches maxRetry is already too many.
    left = (job["spec"].get("maxRetry") or _DEFAULT_MAX_RETRY) - job.get("status", {}).get("retryCount", 0)
    return "eviction would use up its Volcano job's maxRetry" if retries and retries >= left else ""


def _actions(spec: Json, tasks: set[str | None]) -> Iterator[tuple[str, str]]:
    """For each task and event, the first policy that fits. A task's own come before the job's."""
    own = {task.get("name"): task.get("policies") or () for task in spec.get("tasks", ())}
    for task in sorted(tasks, key=str):
        policies = (*own.get(task, ()), *(spec.get("policies") or ()))
        for event, code in _EVENTS:
            action = next((policy.get("action", "") for policy in policies if _fits(policy, event, code)), "")
            if action not in ("", "SyncJob"):
                yield event, action


def _fits(policy: Json, event: str, exit_code: int) -> bool:
    named = not {event, "*"}.isdisjoint([policy.get("event"), *(policy.get("events") or ())])
    return (named and (event != _PENDING or "timeout" in policy)) or policy.get("exitCode") == exit_code
