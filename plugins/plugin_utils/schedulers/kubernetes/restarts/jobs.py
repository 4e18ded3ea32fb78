"""Whether a Job, or else its JobSet, outlives the eviction of its pods."""

from collections.abc import Sequence

from ..api import Json, labels
from ..pods import Pod, controller_of
from ..snapshot import Snapshot

# What an evicted container exits with: after SIGTERM, after SIGKILL, or with an error for the signal or a lost peer.
EVICTED = (143, 137, 1)
UNREADABLE = "cannot be read (deploy/rbac.yml has the right)"
_INDEX_FAILURES = "batch.kubernetes.io/job-index-failure-count"
_NOT_IGNORED = "as no podFailurePolicy ignores DisruptionTarget"
# By the reason that the Job would fail with.
_FAILURES = {
    "PodFailurePolicy": "a rule of its Job's podFailurePolicy fails the Job on eviction",
    "FailedIndexes": f"eviction would fail its index of the Job, {_NOT_IGNORED} first",
    "BackoffLimitExceeded": f"eviction would use up its Job's backoffLimit, {_NOT_IGNORED} first",
}


def why_not(pods: Sequence[Pod], snapshot: Snapshot) -> str:
    if not (job := snapshot.job(pods[0])):
        return "its Job is gone"
    if not (failure := _failure(job, pods)):
        return ""
    owner = controller_of(job)
    if not (owner and owner.kind == "JobSet"):
        return _FAILURES[failure]
    if not (job_set := snapshot.job_set(pods[0], owner.name)):
        return f"{_FAILURES[failure]}, and its JobSet {UNREADABLE}"
    if not _restarts(job_set, job, failure):
        return f"{_FAILURES[failure]}, and its JobSet's failurePolicy would not restart it"
    return ""


def retries_left(job: Json, pods: Sequence[Pod]) -> int:
    """Failed pods and restarted containers each count against the limit, and the two are not added."""
    restarts = sum(pod.restarts for pod in pods if pod.restart_policy == "OnFailure")
    used = max(job.get("status", {}).get("failed", 0), restarts)
    return int(job["spec"]["backoffLimit"] - used)


def _failure(job: Json, pods: Sequence[Pod]) -> str:
    return next(filter(None, (_failure_on(code, job, pods) for code in EVICTED)), "")


def _failure_on(exit_code: int, job: Json, pods: Sequence[Pod]) -> str:
    spec = job["spec"]
    rules = spec.get("podFailurePolicy", {}).get("rules", ())
    action = next((rule["action"] for rule in rules if _matches_eviction(rule, exit_code)), "Count")
    if action != "Count":
        return {"Ignore": "", "FailIndex": "FailedIndexes"}.get(action, "PodFailurePolicy")
    if "backoffLimitPerIndex" in spec:
        counts = (pod.annotations.get(_INDEX_FAILURES, "") for pod in pods)
        if max(int(count) if count.isdecimal() else 0 for count in counts) >= spec["backoffLimitPerIndex"]:
            return "FailedIndexes"
    return "BackoffLimitExceeded" if len(pods) > retries_left(job, pods) else ""


def _matches_eviction(rule: Json, exit_code: int) -> bool:
    if codes := rule.get("onExitCodes"):
        # One container may have ended well by then, so a rule that names it cannot be counted on.
        dependable = rule["action"] != "Ignore" or not codes.get("containerName")
        return dependable and (exit_code in codes["values"]) != bool(codes["operator"] == "NotIn")
    return {"type": "DisruptionTarget", "status": "True"} in (rule.get("onPodConditions") or ())


def _restarts(job_set: Json, job: Json, failure: str) -> bool:
    """Whether a JobSet outlives this failure of one of its Jobs. Without a failurePolicy it does not."""
    policy, status = job_set["spec"].get("failurePolicy") or {}, job_set.get("status", {})
    of_single_jobs = (
        sum(each.get("jobRestartsCountTowardsMax", ())) for each in status.get("replicatedJobsStatus", ())
    )
    has_tries = bool(status.get("restartsCountTowardsMax", 0) + sum(of_single_jobs) < policy.get("maxRestarts", 0))
    part = labels(job).get("jobset.sigs.k8s.io/replicatedjob-name")
    for rule in policy.get("rules", ()):
        reasons, parts = rule.get("onJobFailureReasons") or [failure], rule.get("targetReplicatedJobs") or [part]
        if failure not in reasons or part not in parts:
            continue
        if not (rule["action"].endswith("IgnoreMaxRestarts") or (rule["action"].startswith("Restart") and has_tries)):
            return False
        # The message cannot be foreseen, so the later rules must restart it too.
        if not rule.get("onJobFailureMessagePatterns"):
            return True
    return has_tries
