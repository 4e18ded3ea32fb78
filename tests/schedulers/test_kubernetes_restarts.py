"""A pod is moved only if its job outlives the eviction. The cases follow the source of each controller."""

import pytest

from tests.lab.kubernetes import scheduler_for
from tests.schedulers.gateway import forget_clusters, gateway
from tests.schedulers.test_kubernetes_connection import NODE, kubeconfig

DISRUPTED = {"onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]}
IGNORE = {"action": "Ignore", **DISRUPTED}
BRITTLE = {"backoffLimit": 0}
IN_A_GROUP = {"scheduling.x-k8s.io/pod-group": "train"}


def policy(*rules):
    return {"podFailurePolicy": {"rules": rules}}


def fail_on(operator, *values):
    return {"action": "FailJob", "onExitCodes": {"operator": operator, "values": values}}


def thing(name, owner=None, labels=None, annotations=None, **parts):
    """`owner` is a controller's kind, after its API version if that matters."""
    version, _, kind = (owner or "").rpartition(" ")
    owners = [{"apiVersion": version, "kind": kind, "name": "train", "controller": True}] if owner else []
    metadata = {"name": name, "uid": name, "namespace": "ml", "labels": labels or {}, "annotations": annotations or {}}
    return {"metadata": {**metadata, "ownerReferences": owners}, **parts}


def rank(owner, restart="OnFailure", restarts=0, labels=IN_A_GROUP, annotations=None):
    return {
        "owner": owner,
        "labels": labels,
        "annotations": {"gpufleet.io/checkpoint": "/ckpt", **(annotations or {})},
        "spec": {"nodeName": "a", "containers": [], "restartPolicy": restart},
        "status": {"containerStatuses": [{"restartCount": restarts}]},
    }


@pytest.fixture(scope="module")
def first_of(tmp_path_factory):
    """The first of some pods, in a cluster with these objects. Any other kind is forbidden."""
    folder, lists = tmp_path_factory.mktemp("restarts"), {}

    def answer(request):
        kind = request.path.partition("?")[0].rpartition("/")[2]
        if "." in kind:
            return 200, {"preferredVersion": {"groupVersion": f"{kind}/v1alpha1"}}
        kind = f"volcano_{kind}" if "batch.volcano.sh" in request.path else kind
        return (200, {"metadata": {}, "items": lists[kind]}) if kind in lists else (403, {})

    def first_of(*pods, node=NODE, **objects):
        lists.clear()
        lists.update({kind: [each] if each else [] for kind, each in objects.items()}, nodes=[node])
        lists["pods"] = [thing(f"rank-{number}", **pod) for number, pod in enumerate(pods)]
        return scheduler.survey(["a"])["a"].work[0]

    with pytest.MonkeyPatch.context() as monkeypatch, gateway(answer) as server:
        forget_clusters(monkeypatch, folder)
        (folder / "config").write_text(kubeconfig(server))
        scheduler = scheduler_for(folder / "config")
        yield first_of


def check(work, why):
    """It is moved, or else its owner is told this."""
    assert (work.kind, work.checkpoint) == (("unknown", "") if why else ("distributed", "/ckpt")), work.note
    assert why in work.note if why else not work.note


def job(owner=None, failed=0, **spec):
    part = {"jobset.sigs.k8s.io/replicatedjob-name": "workers"}
    return thing("train", owner, part, spec={"backoffLimit": 6, **spec}, status={"failed": failed})


JOBS = {
    "retries to spare": ({}, ""),
    "one retry for two ranks": ({"backoffLimit": 1}, "backoffLimit"),
    "disruption is ignored": ({**BRITTLE, **policy(fail_on("In", 42), IGNORE)}, ""),
    "an earlier rule on the kill signal": (policy(fail_on("In", 137), IGNORE), "fails the Job"),
    "an earlier rule on any other code": (policy(fail_on("NotIn", 3), IGNORE), "fails the Job"),
    "a later rule": (policy(IGNORE, fail_on("NotIn", 3)), ""),
    "the signals are excepted, and so is an error": (policy(fail_on("NotIn", 143, 137, 1)), ""),
    "a rank that loses its peer exits with an error": (policy(fail_on("In", 1)), "fails the Job"),
    "failures have used its retries": ({"failed": 5}, "backoffLimit"),
    "only one signal is excepted": (policy(fail_on("NotIn", 143)), "fails the Job"),
    "only one signal is ignored": ({**BRITTLE, **policy(fail_on("In", 137) | {"action": "Ignore"})}, "backoffLimit"),
    "disruption fails it": (policy({"action": "FailJob", **DISRUPTED}), "fails the Job"),
    "disruption fails the index": (policy({"action": "FailIndex", **DISRUPTED}), "its index"),
    "the index has a retry left": ({"backoffLimitPerIndex": 2}, ""),
    "the index has none": ({"backoffLimitPerIndex": 1}, "its index"),
}


@pytest.mark.parametrize(("spec", "why"), JOBS.values(), ids=JOBS)
def test_a_job_of_two_ranks(first_of, spec, why):
    failed_once = rank("Job", annotations={"batch.kubernetes.io/job-index-failure-count": "1"})
    check(first_of(failed_once, failed_once, jobs=job(**spec)), why)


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
    "unreadable": (None, False),
}


@pytest.mark.parametrize(("owner", "moved"), JOB_SETS.values(), ids=JOB_SETS)
def test_a_job_that_fails_is_moved_only_if_its_job_set_restarts_it(first_of, owner, moved):
    """This is also what a Kubeflow TrainJob runs as."""
    readable = {"jobsets": thing("train", "TrainJob", **owner)} if owner else {}
    check(first_of(rank("Job"), rank("Job"), jobs=job("JobSet", **BRITTLE), **readable), "" if moved else "JobSet")


def kubeflow(kind="pytorchjobs", **run_policy):
    return {kind: thing("train", spec={"runPolicy": run_policy})}


TORCH, WORKER, LAUNCHER = rank("PyTorchJob"), rank("MPIJob", "Never"), rank("Job")
VOUCHED = rank("RayCluster", annotations={"gpufleet.io/outlives-eviction": "True"})
LWS = {"leaderworkerset.sigs.k8s.io/name": "train", "leaderworkerset.sigs.k8s.io/group-index": "0"}
KUEUE = {"kueue.x-k8s.io/pod-group-name": "train"}
LAST_TRY = rank("StatefulSet", labels=KUEUE, annotations={"kueue.x-k8s.io/retriable-in-group": "false"})
GROUPS = {
    "a Job whose containers have used its retries": ([rank("Job", restarts=3)] * 2, {"jobs": job()}, "backoffLimit"),
    "a Job that is gone": ([rank("Job")] * 2, {"jobs": None}, "its Job is gone"),
    "PyTorch without a limit": ([TORCH] * 2, kubeflow(), ""),
    "one replica never restarts": ([TORCH, rank("PyTorchJob", "Never")], kubeflow(), "restartPolicy"),
    "a retry for each rank": ([TORCH] * 2, kubeflow(backoffLimit=2), ""),
    "one of them is used": ([TORCH, rank("PyTorchJob", restarts=1)], kubeflow(backoffLimit=2), "backoffLimit"),
    "no retries": ([TORCH] * 2, kubeflow(backoffLimit=0), "backoffLimit"),
    "an unreadable PyTorchJob": ([TORCH] * 2, {}, "deploy/rbac.yml"),
    "TensorFlow": ([rank("TFJob", "Always")] * 2, kubeflow("tfjobs"), ""),
    "XGBoost": ([rank("XGBoostJob")] * 2, kubeflow("xgboostjobs"), "may fail for good"),
    "the training operator's MPIJob": ([rank("MPIJob")] * 2, {}, "fail with its launcher"),
    "a launcher with the default retries": ([WORKER, LAUNCHER], {"jobs": job("MPIJob")}, "waits for the new workers"),
    "a patient launcher": ([WORKER, LAUNCHER], {"jobs": job("MPIJob", backoffLimit=20)}, ""),
    "a LeaderWorkerSet": ([rank("StatefulSet", labels=LWS)] * 2, {}, ""),
    "a pod group with a bare pod": ([rank("StatefulSet", labels=KUEUE), rank(None, labels=KUEUE)], {}, "ml/rank-1"),
    "a pod group that is not retried": ([rank("StatefulSet", labels=KUEUE), LAST_TRY], {}, "Kueue would take"),
    "a pod group named in an annotation": ([rank("StatefulSet", labels={}, annotations=KUEUE)] * 2, {}, ""),
    "an unknown controller": ([VOUCHED, rank("RayCluster")], {}, "whether its RayCluster outlives"),
    "its owner vouches for it": ([VOUCHED] * 2, {}, ""),
    "or calls it a replica": ([VOUCHED, rank("Rollout", annotations={"gpufleet.io/class": "stateless"})], {}, ""),
}


@pytest.mark.parametrize(("ranks", "objects", "why"), GROUPS.values(), ids=GROUPS)
def test_a_group_is_moved_only_if_every_controller_outlives_that(first_of, ranks, objects, why):
    check(first_of(*ranks, **objects), why)


def volcano(*policies, own=(), used=0, **spec):
    tasks = [{"name": "other", "policies": [on("*", "AbortJob")]}, {"name": "worker", "policies": own}]
    return thing("train", spec={"policies": policies, "tasks": tasks, **spec}, status={"retryCount": used})


def on(event, action, **more):
    return {"event": event, "action": action, **more}


RESTART = on("PodEvicted", "RestartJob")
VOLCANO_JOBS = {
    "no policy": (volcano(maxRetry=1), ""),
    "a policy for the end": (volcano(on("TaskCompleted", "CompleteJob")), ""),
    "eviction aborts it": (volcano(on("PodEvicted", "AbortJob")), "AbortJob on PodEvicted"),
    "an evicted pod fails first": (volcano(RESTART, on("PodFailed", "TerminateJob")), "TerminateJob on PodFailed"),
    "any event": (volcano({"events": ["*"], "action": "CompleteJob"}), "CompleteJob"),
    "the exit code of a kill": (volcano({"exitCode": 137, "action": "AbortJob"}), "AbortJob on PodFailed"),
    "another exit code": (volcano({"exitCode": 3, "action": "AbortJob"}), ""),
    "the task's policy wins": (volcano(on("PodEvicted", "AbortJob"), own=[RESTART]), ""),
    "also when it is the worse": (volcano(RESTART, own=[on("PodEvicted", "AbortJob")]), "AbortJob"),
    "a retry to spare": (volcano(on("*", "RestartJob"), used=1), ""),
    "the last retry fails it": (volcano(RESTART, used=2), "maxRetry"),
    "each pod takes a retry": (volcano(on("PodEvicted", "RestartPod"), used=1), "maxRetry"),
    "a limit on waiting for a node": (volcano(on("PodPending", "RestartJob", timeout="5m")), "on PodPending"),
    "unreadable": (None, "deploy/rbac.yml"),
}


@pytest.mark.parametrize(("owner", "why"), VOLCANO_JOBS.values(), ids=VOLCANO_JOBS)
def test_a_volcano_job_is_not_taken_for_the_job_of_the_same_name(first_of, owner, why):
    labels = {"volcano.sh/job-name": "train", "volcano.sh/task-spec": "worker"}
    worker = rank("batch.volcano.sh/v1alpha1 Job", labels=labels)
    check(first_of(worker, worker, volcano_jobs=owner, jobs=job(**BRITTLE)), why)


def test_work_that_needs_an_interrupt_says_whether_that_ends_it(first_of):
    undeclared = {**rank("PyTorchJob", "Never"), "annotations": {}}
    blocked = {**NODE, "spec": {"taints": [{"key": "gpufleet.io/repair", "effect": "NoSchedule"}]}}
    assert "eviction would fail its PyTorchJob" in first_of(undeclared, undeclared, node=blocked).restart


def test_the_restarts_of_a_sidecar_do_not_count_in_a_job_that_never_restarts_its_containers(first_of):
    ranks = [rank("Job", restart="Never", restarts=5)] * 2
    assert first_of(*ranks, jobs=job()).kind == "distributed"
