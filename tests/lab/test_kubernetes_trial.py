from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.trial import connect_trial
from tests.lab.kubernetes import JOBS, NODES, is_ready
from tests.lab.processes import wait_for

pytestmark = pytest.mark.lab

DEPLOY = Path(__file__).parents[2] / "deploy"
CANARIES = "/api/v1/namespaces/gpufleet-canary/pods"


def trial_of(cluster, **settings):
    settings = {"canary_command": "burn $(HOME)", "canary_image": "cuda", "canary_timeout": "20s", **settings}
    return connect_trial(read_policy(cluster.variables | {f"gpufleet_{key}": value for key, value in settings.items()}))


@pytest.fixture(scope="module")
def rights(control_plane):
    control_plane.kubectl("apply", "--validate=false", "-f", DEPLOY / "rbac-canary.yml")
    wait_for(lambda: control_plane.find("/api/v1/namespaces/gpufleet-canary/serviceaccounts/default"), "its account")


@pytest.fixture
def scheduler(cluster, rights):
    """Node a is blocked, and the pod `ordinary` waits for it throughout. Node b is free."""
    cluster.add_nodes("a", "b")
    scheduler = connect(read_policy(cluster.variables))
    scheduler.block({"a": "Xid 79"})
    cluster.create_pod("ordinary", node="a", gpus=1)
    return scheduler


def run_canary(cluster, status, **settings):
    """Play the kubelet: give the pod this status once it is placed, and end it when it is deleted."""
    with ThreadPoolExecutor() as threads:
        result = threads.submit(trial_of(cluster, **settings).canary, "a", 8)
        wait_for(lambda: any("nodeName" in pod["spec"] for pod in cluster.items(CANARIES)), "the canary to be placed")
        [pod] = cluster.items(CANARIES)
        path = f"{CANARIES}/{pod['metadata']['name']}"
        cluster.send("PATCH", f"{path}/status", {"status": status})
        if status["phase"] == "Pending":
            wait_for(lambda: "deletionTimestamp" in cluster.find(path)["metadata"], "the canary to be deleted")
            cluster.send("DELETE", path, {"gracePeriodSeconds": 0})
        return pod, result.result()


def container(phase, **state):
    status = {"name": "canary", "image": "cuda", "imageID": "", "ready": False, "restartCount": 0, "state": state}
    return {"phase": phase, "containerStatuses": [status]}


ENDINGS = [
    ({"phase": "Succeeded"}, "pass", "succeeded"),
    (container("Failed", terminated={"exitCode": 3, "reason": "Error", "message": "NaN"}), "fail", "3. Error: NaN"),
    (container("Failed", terminated={"exitCode": 128, "reason": "StartError"}), "error", "StartError"),
    ({"phase": "Failed", "reason": "UnexpectedAdmissionError"}, "error", "UnexpectedAdmissionError"),
    (container("Pending", waiting={"reason": "ImagePullBackOff"}), "error", "ImagePullBackOff"),
]


def test_the_scheduler_places_a_canary_on_the_closed_node_and_nothing_else(cluster, scheduler):
    taints = [*cluster.node("a")["spec"]["taints"], {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}]
    for status, verdict, said in ENDINGS:
        pod, result = run_canary(cluster, status, canary_timeout="3s" if status["phase"] == "Pending" else "20s")
        assert (result.verdict, said in result.detail) == (verdict, True), result
        assert (pod["spec"]["nodeName"], cluster.items(CANARIES)) == ("a", [])
        cluster.send("PATCH", f"{NODES}/a", {"spec": {"taints": taints}})
    assert "f:nodeName" not in str(pod["metadata"]["managedFields"])
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"nvidia.com/gpu": "8"}
    assert pod["spec"]["containers"][0]["command"] == ["burn", "$$(HOME)"]
    assert "nodeName" not in cluster.pod("ordinary")["spec"]


def test_a_canary_that_cannot_be_placed_is_an_error(cluster, scheduler):
    cluster.create_pod("pinned", gpus=1, nodeName="a")
    assert "Insufficient nvidia.com/gpu" in trial_of(cluster, canary_timeout="2s").canary("a", 8).detail
    assert "8 of the 9 GPUs" in trial_of(cluster).canary("a", 9).detail
    assert "not under gpufleet's block" in trial_of(cluster).canary("b", 8).detail
    assert "rbac-canary.yml" in trial_of(cluster, canary_namespace="default").canary("a", 8).detail
    assert cluster.items(CANARIES) == []


def test_what_a_killed_run_left_is_removed(cluster, scheduler):
    pod, _ = run_canary(cluster, {"phase": "Succeeded"})
    spec = {"containers": [{"name": "canary", "image": "cuda"}], "nodeSelector": {"no": "where"}}
    cluster.send("POST", CANARIES, {"metadata": {"name": "left", "labels": pod["metadata"]["labels"]}, "spec": spec})
    trial_of(cluster).lift("b")
    assert cluster.items(CANARIES)
    trial_of(cluster).lift("a")
    assert (cluster.items(CANARIES), cluster.closed("a")) == ([], True)


def test_a_node_on_probation_takes_only_pods_that_tolerate_it(cluster, scheduler):
    trial = trial_of(cluster)
    for _ in range(2):
        trial.restrict("a")
    scheduler.unblock("a")
    tolerations = [{"key": "gpufleet.io/probation", "operator": "Exists"}]
    assert cluster.run_pod("low", node="a", gpus=1, tolerations=tolerations) == "a"
    assert "nodeName" not in cluster.pod("ordinary")["spec"]
    theirs = scheduler.survey(["a"])["a"].theirs
    for _ in range(2):
        trial.lift("a")
    wait_for(lambda: is_ready(cluster.pod("ordinary")), "the ordinary pod")
    assert theirs == ""


def test_kubernetes_accepts_the_preflight_example(cluster):
    job = yaml.safe_load((DEPLOY / "preflight/job.yml").read_text())
    accepted = cluster.send("POST", f"{JOBS}?dryRun=All&fieldValidation=Strict", job)
    assert accepted["spec"]["template"]["spec"]["initContainers"][0]["args"] == ["--execution"]
