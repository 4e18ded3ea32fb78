"""A pod is moved only if its Job, or that Job's JobSet, outlives the eviction. The cases follow their controllers."""

import pytest

from tests.lab.kubernetes import scheduler_for
from tests.schedulers.gateway import forget_clusters, gateway
from tests.schedulers.test_kubernetes_connection import NODE, kubeconfig

DISRUPTED = {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
IGNORE = {"action": "Ignore", **DISRUPTED}
BRITTLE = {"backoffLimit": 0}


def policy(*rules):
    return {"podFailurePolicy": {"rules": rules}}


def fail_on(operator, *values):
    return {"action": "FailJob", "onExitCodes": {"operator": operator, "values": values}}


def thing(name, owner=None, labels=None, annotations=None, **parts):
    owners = [{"kind": owner, "name": "train", "controller": True}] if owner else []
    metadata = {"name": name, "uid": name, "namespace": "ml", "labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": {**metadata, "ownerReferences": owners}, **parts}


@pytest.fixture
def note(monkeypatch, tmp_path):
    """Why the first of a Job's two ranks is not moved. Each has failed once before."""
    forget_clusters(monkeypatch, tmp_path)

    def note(job, job_set=None, group="jobset.sigs.k8s.io/jobset-name"):
        def answer(request):
            kind = request.path.partition("?")[0].rpartition("/")[2]
            if kind == "jobset.x-k8s.io":
                return 200, {"preferredVersion": {"groupVersion": f"{kind}/v1alpha2"}}
            return (403, {}) if lists[kind] == ["forbidden"] else (200, {"metadata": {}, "items": lists[kind]})

        declared = {"gpufleet.io/checkpoint": "/ckpt", "batch.kubernetes.io/job-index-failure-count": "1"}
        rank = {"labels": {group: "train"}, "annotations": declared, "spec": {"nodeName": "a", "containers": []}}
        part = {"jobset.sigs.k8s.io/replicatedjob-name": "workers"}
        lists = {
            "nodes": [NODE],
            "pods": [thing(name, "Job", **rank) for name in ("rank-0", "rank-1")],
            "jobs": [thing("train", job_set and "JobSet", part, spec={"backoffLimit": 6, **job})],
            "jobsets": [thing("train", **job_set) if isinstance(job_set, dict) else job_set],
        }
        with gateway(answer) as server:
            (tmp_path / "config").write_text(kubeconfig(server))
            work = scheduler_for(tmp_path / "config").survey(["a"])["a"].work[0]
        assert (work.kind, work.checkpoint) == (("unknown", "") if work.note else ("distributed", "/ckpt"))
        return work.note

    return note


JOBS = {
    "retries to spare": ({}, ""),
    "one retry for two ranks": ({"backoffLimit": 1}, "backoffLimit"),
    "disruption is ignored": ({**BRITTLE, **policy(fail_on("In", 42), IGNORE)}, ""),
    "an earlier rule on the kill signal": (policy(fail_on("In", 137), IGNORE), "fails the Job"),
    "an earlier rule on any other code": (policy(fail_on("NotIn", 3), IGNORE), "fails the Job"),
    "a later rule": (policy(IGNORE, fail_on("NotIn", 3)), ""),
    "the signal is excepted": (policy(fail_on("NotIn", 143, 137)), ""),
    "only one signal is excepted": (policy(fail_on("NotIn", 143)), "fails the Job"),
    "only one signal is ignored": ({**BRITTLE, **policy(fail_on("In", 137) | {"action": "Ignore"})}, "backoffLimit"),
    "disruption fails it": (policy({"action": "FailJob", **DISRUPTED}), "fails the Job"),
    "disruption fails the index": (policy({"action": "FailIndex", **DISRUPTED}), "its index"),
    "the index has a retry left": ({"backoffLimitPerIndex": 2}, ""),
    "the index has none": ({"backoffLimitPerIndex": 1}, "its index"),
}


@pytest.mark.parametrize(("job", "why"), JOBS.values(), ids=JOBS)
def test_a_job_in_a_pod_group(note, job, why):
    said = note(job, group="scheduling.x-k8s.io/pod-group")
    assert why in said if why else not said


def job_set(restarts, *rules, **status):
    return {"spec": {"failurePolicy": {"maxRestarts": restarts, "rules": rules}}, "status": status}


ALWAYS, NEVER = {"action": "RestartJobSetAndIgnoreMaxRestarts"}, {"action": "FailJobSet"}
JOB_SETS = {
    "no failure policy": ({"spec": {}}, False),
    "restarts to spare": (job_set(2, restartsCountTowardsMax=1), True),
    "none left": (job_set(2, restartsCountTowardsMax=2), False),
    "single Jobs used them": (job_set(2, replicatedJobsStatus=[{"jobRestartsCountTowardsMax": [1, 1]}]), False),
    "restarts that do not count": (job_set(0, ALWAYS), True),
    "a rule for this failure": (job_set(9, {**NEVER, "onJobFailureReasons": ["BackoffLimitExceeded"]}), False),
    "a rule for another": (job_set(9, {**NEVER, "onJobFailureReasons": ["PodFailurePolicy"]}), True),
    "a rule for other Jobs": (job_set(9, {**NEVER, "targetReplicatedJobs": ["driver"]}), True),
    "a rule that may not apply": (job_set(0, {**ALWAYS, "onJobFailureMessagePatterns": ["node"]}), False),
    "unreadable": ("forbidden", False),
}


@pytest.mark.parametrize(("owner", "moved"), JOB_SETS.values(), ids=JOB_SETS)
def test_a_job_that_fails_is_moved_only_if_its_job_set_restarts_it(note, owner, moved):
    said = note(BRITTLE, owner)
    assert not said if moved else "JobSet" in said
