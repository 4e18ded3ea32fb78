"""Moving work off a node, on a real control plane, under the account of deploy/rbac.yml."""

import json
import sys
import time
from pathlib import Path

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import SchedulerError
from tests.lab.kubernetes import (
    APPS,
    AUTOSCALERS,
    DEPLOYMENTS,
    EVENTS,
    JOBS,
    PODS,
    declare,
    is_ready,
    pod_template,
    scheduler_for,
    work_on,
)
from tests.lab.processes import Process, wait_for

pytestmark = pytest.mark.lab

EXAMPLE = Path(__file__).parents[2] / "examples/checkpointing"
INFERENCE = declare("inference")
REQUEST = "gpufleet.io/checkpoint-request"


def await_empty(kubernetes, node):
    wait_for(lambda: not kubernetes.survey([node])[node].work, f"{node} to be empty")


def leaving(cluster):
    return sorted(pod["metadata"]["name"] for pod in cluster.pods() if "deletionTimestamp" in pod["metadata"])


def blocked(kubernetes, node):
    kubernetes.block({node: "Xid 79"})
    return work_on(kubernetes, node)


def test_the_example_job_resumes_on_another_node_from_its_checkpoint(cluster, kubernetes, tmp_path):
    def container(pod):
        """Run the pod's program with its downward API file, as a kubelet would."""
        request.write_text(pod["metadata"]["annotations"].get(REQUEST, ""))
        argv = [sys.executable, EXAMPLE / "train.py", tmp_path, f"--request-file={request}"]
        return Process(argv, tmp_path / f"{pod['spec']['nodeName']}.log")

    request, manifest = tmp_path / "request", tmp_path / "gpufleet-checkpoint.json"
    job = yaml.safe_load((EXAMPLE / "job.yml").read_text())
    job["spec"]["backoffLimit"] = 0
    volumes = job["spec"]["template"]["spec"]["volumes"]
    volumes[1] = {"name": "checkpoints", "nfs": {"server": "storage.test", "path": "/"}}  # The lab binds no claims.
    cluster.send("POST", JOBS, job)
    [first] = wait_for(lambda: list(filter(is_ready, cluster.pods())), "the job to start")
    node = first["spec"]["nodeName"]
    work = blocked(kubernetes, node)
    assert (work.kind, work.checkpoint, work.local_data) == ("checkpointable", "/mnt/checkpoints/train", "")

    kubernetes.request_checkpoint(node, work, "t-1")
    with container(cluster.pods()[0]) as running:
        running.wait_until(manifest.exists, "the checkpoint")
    assert json.loads(manifest.read_text())["token"] == "t-1"

    kubernetes.evict(node, work)
    [second] = wait_for(lambda: list(filter(is_ready, cluster.pods())), "the job to start again")
    kubernetes.evict(node, work)
    assert second["spec"]["nodeName"] != node
    assert not work_on(kubernetes, second["spec"]["nodeName"]).leaving
    with container(second) as running:
        running.wait_until(lambda: "Starting from step 1\n" in running.log.read_text(), "training to resume")


def test_a_later_pod_of_the_same_name_is_left_alone(cluster, kubernetes):
    cluster.run_pod("train", node="a")
    earlier = work_on(kubernetes, "a")
    cluster.send("DELETE", f"{PODS}/train", {"gracePeriodSeconds": 0})
    cluster.run_pod("train", node="a")
    later = cluster.pod("train")
    kubernetes.request_checkpoint("a", earlier, "token")
    kubernetes.evict("a", earlier, force=True)
    assert cluster.pod("train") == later


def test_a_budget_is_named_and_only_force_passes_it(cluster, kubernetes):
    cluster.run_pod("guarded", node="a", labels={"app": "db"})
    cluster.add_budget("keep-db", "db", minAvailable=1)
    work = blocked(kubernetes, "a")
    with pytest.raises(SchedulerError, match=r"pod default/guarded.*keep-db needs 1 healthy"):
        kubernetes.evict("a", work)
    assert not work_on(kubernetes, "a").leaving
    kubernetes.evict("a", work, force=True)
    await_empty(kubernetes, "a")


def test_force_removes_a_stuck_pod_only_after_its_grace_period(cluster, kubernetes):
    cluster.run_pod("saving", node="a", terminationGracePeriodSeconds=600)
    cluster.run_pod("stuck", node="b", terminationGracePeriodSeconds=1)
    cluster.kubelets.stopping = False
    saving, stuck = work_on(kubernetes, "a"), work_on(kubernetes, "b")
    kubernetes.evict("a", saving)
    kubernetes.evict("b", stuck)
    time.sleep(1.1)
    kubernetes.evict("b", stuck)
    assert leaving(cluster) == ["saving", "stuck"]
    kubernetes.evict("a", saving, force=True)
    kubernetes.evict("b", stuck, force=True)
    assert leaving(cluster) == ["saving"]


def define(cluster, api_version, kind, scope="Namespaced", fields=None):
    """Add a kind, whose spec by default takes any fields, and return where its objects go."""
    (group, version), plural = api_version.split("/"), f"{kind.lower()}s"
    takes = {"properties": fields} if fields else {"x-kubernetes-preserve-unknown-fields": True}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": {"type": "object", **takes}}}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions}
    definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
    cluster.send("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    path = f"/apis/{api_version}{'' if scope == 'Cluster' else '/namespaces/default'}/{plural}"
    wait_for(lambda: cluster.find(path) and cluster.find(f"/apis/{group}"), f"{plural} to be served")
    return path


def test_the_account_reads_the_restart_rules_of_operators(cluster, kubernetes):
    rules = {
        "a": ("kubeflow.org/v1", "PyTorchJob", {"runPolicy": {"backoffLimit": 0}}),
        "b": ("batch.volcano.sh/v1alpha1", "Job", {"policies": [{"event": "PodEvicted", "action": "AbortJob"}]}),
    }
    paths = {node: define(cluster, version, kind) for node, (version, kind, _) in rules.items()}
    for node, (version, kind, spec) in rules.items():
        of_kind = {"apiVersion": version, "kind": kind}
        made = cluster.send("POST", paths[node], {**of_kind, "metadata": {"name": "train"}, "spec": spec})
        pod = pod_template(node=node, annotations=declare("checkpointable", checkpoint="/ckpt"))
        owner = {**of_kind, "name": "train", "uid": made["metadata"]["uid"], "controller": True}
        cluster.send("POST", PODS, {**pod, "metadata": {**pod["metadata"], "name": node, "ownerReferences": [owner]}})
    wait_for(lambda: sum(map(is_ready, cluster.pods())) == len(rules), "the pods to be ready")

    assert "runPolicy.backoffLimit" in work_on(kubernetes, "a").note
    assert "AbortJob on PodEvicted" in work_on(kubernetes, "b").note
    for path in paths.values():
        cluster.send("PATCH", f"{path}/train", {"spec": {"runPolicy": None, "policies": None}})
    assert [view.work[0].kind for view in kubernetes.survey(rules).values()] == ["checkpointable"] * 2


LWS = "leaderworkerset.sigs.k8s.io"
GROUPS = {
    "JobSet default/x": lambda name: {"jobset.sigs.k8s.io/jobset-name": name},
    "Kubeflow job default/x": lambda name: {"training.kubeflow.org/job-name": name},
    "LeaderWorkerSet default/serve/x": lambda name: {f"{LWS}/name": "serve", f"{LWS}/group-index": name},
}


@pytest.mark.parametrize(("group", "labels"), GROUPS.items(), ids=GROUPS)
def test_a_group_leaves_together(cluster, kubernetes, group, labels):
    cluster.run_pod("rank-0", node="a", labels=labels("x"), owner="Trainer")
    cluster.run_pod("rank-1", node="b", labels=labels("x"), owner="Trainer", gpus=4)
    cluster.run_pod("rank-2", node="b", labels=labels("x"), owner="Trainer", gpus=2)
    cluster.run_pod("other", node="c", labels=labels("y"), owner="Trainer")
    cluster.kubelets.stopping = False
    work = blocked(kubernetes, "a")
    assert (work.kind, work.group, work.group_gpus) == ("distributed", group, 6)
    assert kubernetes.survey(["a", "b"])["a"].work == (work,)
    kubernetes.evict("a", work)
    assert leaving(cluster) == ["rank-0", "rank-1", "rank-2"]


def test_the_pods_of_a_job_are_ranks_unless_declared_batch(cluster, kubernetes):
    cluster.run_job("ranks", 2, node="a", gpus=1)
    cluster.run_job("tasks", 2, node="b", gpus=1, annotations=declare("batch"))
    views = kubernetes.survey(["a", "b"])
    assert [(work.kind, work.group) for work in views["a"].work] == [("distributed", "Job default/ranks")] * 2
    assert [(work.kind, work.group) for work in views["b"].work] == [("batch", "")] * 2


def test_no_rank_leaves_when_the_budget_has_room_for_only_some(cluster, kubernetes):
    node, *_ = cluster.run_job("train", 3)
    cluster.add_budget("most", "train", minAvailable=1)
    with pytest.raises(SchedulerError, match="budget most lets 2 of its 3 ranks go"):
        kubernetes.evict(node, blocked(kubernetes, node))
    assert len(cluster.ready_on("train")) == 3


def test_no_rank_leaves_when_another_cannot_be_evicted(cluster, kubernetes):
    group = {"jobset.sigs.k8s.io/jobset-name": "x"}
    cluster.run_pod("rank-0", node="a", labels={**group, "app": "twice"})
    cluster.run_pod("rank-1", node="b", labels=group)
    cluster.add_budget("one", "twice", minAvailable=0)
    cluster.add_budget("two", "twice", minAvailable=0)
    cluster.kubelets.stopping = False
    with pytest.raises(SchedulerError, match=r"rank-0.*more than one PodDisruptionBudget"):
        kubernetes.evict("a", work_on(kubernetes, "a"))
    assert leaving(cluster) == []


def test_every_rank_is_asked_for_a_checkpoint_until_tidied(cluster, kubernetes):
    def requests():
        return [pod["metadata"]["annotations"].get(REQUEST) for pod in cluster.pods()]

    node, _ = cluster.run_job("train", 2, annotations=declare("checkpointable", checkpoint="/ckpt"))
    kubernetes.request_checkpoint(node, work_on(kubernetes, node), "t-1")
    assert requests() == ["t-1", "t-1"]
    assert work_on(kubernetes, node).kind == "checkpointable"
    kubernetes.tidy(node)
    assert requests() == [None, None]


def test_an_owner_is_told_once(cluster, kubernetes):
    cluster.run_pod("notebook", node="a")
    work, message = work_on(kubernetes, "a"), "Node a needs a reboot. <b>{{ x }}</b> $(id)"
    kubernetes.notify("a", work, message)
    kubernetes.notify("a", work, message)
    events = cluster.items(f"{EVENTS}?fieldSelector=reason=NodeNeedsRepair,involvedObject.uid={work.id}")
    assert [event["message"] for event in events] == [message]


def autoscale(cluster, name):
    spec = {"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "maxReplicas": 5}
    cluster.send("POST", AUTOSCALERS, {"metadata": {"name": name}, "spec": spec})


def replicas(cluster):
    return cluster.find(f"{DEPLOYMENTS}/serve")["spec"]["replicas"]


def marks(cluster):
    """What we left on the Deployment and its pods."""
    things = [each["metadata"] for each in (*cluster.items(DEPLOYMENTS), *cluster.pods())]
    keys = {key for thing in things for part in ("labels", "annotations") for key in thing.get(part, ())}
    return keys - {"app", "pod-template-hash", "deployment.kubernetes.io/revision", *INFERENCE}


@pytest.fixture(params=["fixed", "autoscaled"])
def serving(request, cluster):
    """The two nodes of a Deployment with two replicas."""
    nodes = cluster.run_deployment("serve", 2, annotations=INFERENCE)
    if request.param == "autoscaled":
        autoscale(cluster, "serve")
    return nodes


def test_a_service_never_falls_below_its_ready_replicas(cluster, kubernetes, serving):
    node = serving[0]
    cluster.add_budget("both", "serve", minAvailable=2)
    with cluster.ready_counts("serve") as counts:
        cluster.kubelets.starting = False
        work = blocked(kubernetes, node)
        kubernetes.replace(node, work)
        kubernetes.replace(node, work_on(kubernetes, node))
        wait_for(lambda: len(cluster.pods("serve")) == 3, "the replacement to be created")
        assert not work_on(kubernetes, node).replaced

        cluster.kubelets.starting = True
        wait_for(lambda: work_on(kubernetes, node).replaced, "the replacement to be ready")
        cluster.await_budget("both", 3)
        kubernetes.evict(node, work_on(kubernetes, node))
        wait_for(lambda: len(cluster.pods("serve")) == 2, "the old replica to go")
    assert (min(counts), max(counts)) == (2, 3)
    assert node not in cluster.ready_on("serve")
    assert (replicas(cluster), marks(cluster)) == (2, set())


def test_tidy_takes_back_a_replacement(cluster, kubernetes, serving):
    node, cluster.kubelets.starting = serving[0], False
    kubernetes.replace(node, blocked(kubernetes, node))
    wait_for(lambda: len(cluster.pods("serve")) == 3, "the replacement to be created")
    kubernetes.tidy(serving[1])
    assert marks(cluster)
    kubernetes.tidy(node)
    kubernetes.tidy(node)
    wait_for(lambda: len(cluster.pods("serve")) == 2, "the replacement to go")
    assert (cluster.ready_on("serve"), replicas(cluster), marks(cluster)) == (serving, 2, set())


def test_one_spare_frees_only_one_of_two_replicas(cluster, kubernetes, serving):
    kubernetes.block(dict.fromkeys(serving, "Xid 79"))
    for node in serving:
        kubernetes.replace(node, work_on(kubernetes, node))
    wait_for(lambda: len(cluster.ready_on("serve")) == 3, "the only spare node to be used")
    assert sorted(view.work[0].replaced for view in kubernetes.survey(serving).values()) == [False, True]


def test_a_replica_stays_when_its_replacement_fails_after_the_survey(cluster, kubernetes, serving):
    node = serving[0]
    kubernetes.replace(node, blocked(kubernetes, node))
    wait_for(lambda: work_on(kubernetes, node).replaced, "the replacement to be ready")
    work = work_on(kubernetes, node)
    [spare] = [pod for pod in cluster.pods() if pod["spec"]["nodeName"] not in serving]
    cluster.set_pod_status(spare["metadata"]["name"], "Running", ready=False)
    with pytest.raises(SchedulerError, match="no longer ready"):
        kubernetes.evict(node, work)
    assert cluster.ready_on("serve") == serving


def test_a_count_that_someone_else_sets_is_left_to_them(cluster, kubernetes):
    [node] = cluster.run_deployment("serve", annotations=INFERENCE)
    cluster.kubelets.starting = False
    kubernetes.replace(node, blocked(kubernetes, node))
    assert replicas(cluster) == 2
    cluster.send("PATCH", f"{DEPLOYMENTS}/serve", {"spec": {"replicas": 1}})
    wait_for(lambda: cluster.find(f"{DEPLOYMENTS}/serve")["status"]["observedGeneration"] == 3, "the smaller count")
    wait_for(lambda: len(cluster.pods("serve")) == 1, "the replacement to go")

    cluster.kubelets.starting = True
    kubernetes.replace(node, work_on(kubernetes, node))
    wait_for(lambda: work_on(kubernetes, node).replaced, "another replacement to be ready")
    kubernetes.evict(node, work_on(kubernetes, node))
    await_empty(kubernetes, node)
    kubernetes.tidy(node)
    assert (replicas(cluster), len(cluster.ready_on("serve")), marks(cluster)) == (1, 1, set())


def test_replace_says_why_it_cannot(cluster, kubernetes):
    cluster.run_deployment("stateful", path=APPS[1], node="a", annotations=INFERENCE)
    cluster.run_deployment("tolerant", node="b", annotations=INFERENCE, tolerations=[{"operator": "Exists"}])
    cluster.run_deployment("serve", node="c", annotations=INFERENCE)
    owner = {"apiVersion": "lab.test/v1", "kind": "InferenceService", "name": "llm", "uid": "1", "controller": True}
    cluster.send("PATCH", f"{DEPLOYMENTS}/serve", {"metadata": {"ownerReferences": [owner]}})
    for node, why in zip("abc", ["its StatefulSet cannot", "same node", "InferenceService llm"], strict=True):
        with pytest.raises(SchedulerError, match=why):
            kubernetes.replace(node, work_on(kubernetes, node))
    assert len(cluster.pods()) == 3


def test_a_deployment_that_may_be_a_singleton_gets_no_second_replica(cluster, kubernetes):
    [node] = cluster.run_deployment("serve", container={"readinessProbe": {"tcpSocket": {"port": 80}}})
    cluster.send("PATCH", f"{DEPLOYMENTS}/serve", {"spec": {"strategy": {"type": "Recreate", "rollingUpdate": None}}})
    with pytest.raises(SchedulerError, match="Recreate"):
        kubernetes.replace(node, work_on(kubernetes, node))
    assert replicas(cluster) == 1


def test_admissions_are_paused_and_put_back_as_they_were(cluster):
    def policies():
        return {queue["metadata"]["name"]: queue["spec"].get("stopPolicy") for queue in cluster.items(queues)}

    before = {"unset": None, "open": "None", "stopped": "HoldAndDrain", "changed": "None", "urgent": "None"}
    kubernetes = scheduler_for(cluster.kubeconfig, low_priority_queues=[name for name in before if name != "urgent"])
    with pytest.raises(SchedulerError, match="no Kueue"):
        kubernetes.set_admissions(True)

    fields = {"stopPolicy": {"type": "string", "enum": ["None", "Hold", "HoldAndDrain"]}}
    queues = define(cluster, "kueue.x-k8s.io/v1beta2", "ClusterQueue", "Cluster", fields)
    for name, policy in before.items():
        kind = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "ClusterQueue"}
        cluster.send("POST", queues, {**kind, "metadata": {"name": name}, "spec": {"stopPolicy": policy}})

    kubernetes.set_admissions(True)
    kubernetes.set_admissions(True)
    assert policies() == before | dict.fromkeys(["unset", "open", "changed"], "Hold")
    cluster.send("PATCH", f"{queues}/changed", {"spec": {"stopPolicy": "HoldAndDrain"}})
    kubernetes.set_admissions(False)
    assert policies() == before | {"changed": "HoldAndDrain"}
    with pytest.raises(SchedulerError, match="no ClusterQueue named bulk"):
        scheduler_for(cluster.kubeconfig, low_priority_queues="bulk").set_admissions(True)
