"""Blocking nodes and reading their work, on a real control plane, under the account of deploy/rbac.yml."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass
from tests.lab.kubernetes import APPS, CLAIMS, NODES, OUTLIVES_EVICTION, PODS, declare, scheduler_for, work_on
from tests.lab.processes import wait_for

pytestmark = pytest.mark.lab

OURS = {"key": "gpufleet.io/repair", "effect": "NoSchedule"}
THEIRS = {"key": "example.com/rewiring", "effect": "NoSchedule"}
PROBED = {"readinessProbe": {"tcpSocket": {"port": 80}}}


def view(kubernetes, node="a"):
    return kubernetes.survey([node])[node]


def test_a_block_sends_new_work_elsewhere_until_it_is_lifted(cluster, kubernetes):
    assert kubernetes.block({"a": "Xid 79 {{ 7 * 7 }}"}) == {}
    blocked = cluster.node("a")
    assert blocked["spec"]["taints"] == [OURS]
    assert "Xid 79 {{ 7 * 7 }}" in blocked["metadata"]["annotations"]["gpufleet.io/block"]
    assert (view(kubernetes).closed, view(kubernetes).ours, view(kubernetes).theirs) == (True, True, "")
    assert {cluster.run_pod("first"), cluster.run_pod("second")} == {"b", "c"}

    kubernetes.block({"a": "Xid 79 {{ 7 * 7 }}"})
    assert cluster.node("a") == blocked

    kubernetes.unblock("a")
    kubernetes.unblock("a")
    assert cluster.node("a")["spec"] == {}
    assert not view(kubernetes).ours
    assert cluster.run_pod("third") == "a"


def test_an_earlier_cordon_and_taint_outlast_our_block(cluster, kubernetes):
    cluster.send("PATCH", f"{NODES}/a", {"spec": {"unschedulable": True, "taints": [THEIRS]}})
    kubernetes.block({"a": "Xid 79"})
    kubernetes.block({"a": "Xid 79 and Xid 48"})
    assert view(kubernetes).theirs == "cordoned by administrator, tainted example.com/rewiring:NoSchedule"
    kubernetes.unblock("a")
    assert cluster.node("a")["spec"] == {"unschedulable": True, "taints": [THEIRS]}


def test_a_person_who_uncordons_opens_the_node_and_owns_the_next_cordon(cluster, kubernetes):
    kubernetes.block({"a": "Xid 79"})
    cluster.kubectl("uncordon", "a")
    assert (view(kubernetes).closed, view(kubernetes).ours) == (False, True)
    cluster.kubectl("cordon", "a")
    assert view(kubernetes).theirs.startswith("cordoned by kubectl")
    kubernetes.unblock("a")
    assert cluster.node("a")["spec"] == {"unschedulable": True}


def test_a_recreated_node_is_blocked_again(cluster, kubernetes):
    kubernetes.block({"a": "Xid 79"})
    before = view(kubernetes)
    cluster.send("DELETE", f"{NODES}/a")
    cluster.add_node("a")
    assert (view(kubernetes).closed, view(kubernetes).ours) == (False, False)
    assert view(kubernetes).boot_id not in ("", before.boot_id)
    assert kubernetes.block({"a": "Xid 79"}) == {}
    assert cluster.closed("a")


@pytest.mark.parametrize("name", ["missing", "A", "a,metadata.name=a", "../namespaces/default", ""])
def test_an_unknown_node_is_an_error_and_spoils_no_other(cluster, kubernetes, name):
    assert "gpufleet_node_name" in view(kubernetes, name).error
    assert [bool(seen.error) for seen in kubernetes.survey([name, "b"]).values()] == [True, False]
    assert list(kubernetes.block({name: "Xid 79", "b": "Xid 79"})) == [name]
    assert (cluster.closed("a"), cluster.closed("b")) == (False, True)
    with pytest.raises(SchedulerError, match="has no node named"):
        kubernetes.unblock(name)


def test_a_node_shows_its_readiness_and_only_our_labels(cluster, kubernetes):
    cluster.add_node("d", labels={"gpufleet.io/fault": "cooling", "node-role.kubernetes.io/master": ""})
    assert (view(kubernetes).control, view(kubernetes, "d").control) == (False, True)
    cluster.set_node_status("d", conditions=[{"type": "Ready", "status": "Unknown"}])
    assert (view(kubernetes).ready, view(kubernetes).gpus) == (True, 8)
    assert (view(kubernetes, "d").ready, view(kubernetes, "d").labels) == (False, {"gpufleet.io/fault": "cooling"})


def test_many_nodes_take_two_paged_lists_and_a_few_take_field_selectors(cluster, kubernetes):
    names = [f"n{number:03}" for number in range(510)]
    cluster.add_nodes(*names)
    cluster.run_pod("train", node=names[-1])
    cluster.run_deployment("serve", node=names[0], container=PROBED)

    with cluster.requests() as requests:
        views = kubernetes.survey(names)
    assert [uri.partition("?")[0] for _, uri in requests] == [NODES, NODES, "/api/v1/pods"]
    assert [name for name, seen in views.items() if seen.work or seen.error] == [names[0], names[-1]]

    with cluster.requests() as requests:
        assert view(kubernetes, names[-1]).work == views[names[-1]].work
    assert ["n509" in uri for _, uri in requests] == [True, True]

    with cluster.requests() as requests:
        assert [seen.work for seen in kubernetes.survey(names[::509]).values()] == [views[n].work for n in names[::509]]
    assert [uri for _, uri in requests if "n000" not in uri and "n509" not in uri] == [f"{NODES}?limit=1"]

    with cluster.requests() as requests:
        assert kubernetes.block(dict.fromkeys(names, "Xid 79")) == {}
    assert sorted(verb for verb, _ in requests) == ["list"] * 2 + ["patch"] * len(names)
    assert all(seen.closed for seen in kubernetes.survey(names).values())


def test_residents_and_finished_pods_are_not_work_but_terminating_ones_are(cluster, kubernetes):
    cluster.run_deployment("agent", 3, path=APPS[2], gpus=0)
    cluster.run_pod("static", gpus=0, nodeName="a", annotations={"kubernetes.io/config.mirror": "1"})
    cluster.run_pod("done", node="a")
    cluster.finish_pod("done")
    cluster.run_pod("stopping", node="a")
    cluster.kubelets.stopping = False
    cluster.send("DELETE", f"{PODS}/stopping")
    seen = view(kubernetes)
    assert [(work.name, work.leaving, work.gpus) for work in seen.work] == [("pod default/stopping", True, 8)]
    assert sorted(name.split("-")[0] for name in seen.residents) == ["pod default/agent", "pod default/static"]


def test_a_daemon_that_takes_gpus_is_work_and_so_is_a_pod_that_only_has_the_canarys_label(cluster, kubernetes):
    cluster.run_deployment("serve", 3, path=APPS[2], gpus=1)
    cluster.run_deployment("comes-back", 3, path=APPS[2], gpus=1, tolerations=[{"operator": "Exists"}])
    cluster.run_pod("rollout", node="a", gpus=2, labels={"gpufleet.io/canary": "true"})
    assert sorted((work.gpus, work.kind) for work in view(kubernetes).work) == [(1, "unknown"), (2, "unknown")]


def mounted(volume, read_only=False):
    mounts = [{"name": "data", "mountPath": "/data", "readOnly": read_only}]
    return {"volumes": [{"name": "data", **volume}], "container": {**PROBED, "volumeMounts": mounts}}


SHM = {"emptyDir": {"medium": "Memory"}}
DEPLOYED = {
    "web": ({"gpus": 0}, "stateless", ""),
    "server": ({"container": PROBED}, "inference", ""),
    "no-probe": ({}, "unknown", ""),
    "scratch": (mounted({"emptyDir": {}}), "unknown", "emptyDir data"),
    "memory": (mounted(SHM), "unknown", "emptyDir data"),
    "declared-memory": ({**mounted(SHM), "annotations": declare("inference")}, "inference", ""),
    "declared-disk": ({**mounted({"emptyDir": {}}), "annotations": declare("inference")}, "inference", "emptyDir data"),
    "writes-host": (mounted({"hostPath": {"path": "/nvme"}}), "unknown", "hostPath /nvme"),
    "pre-flight": (mounted({"hostPath": {"path": "/run/gpufleet/faults"}}), "inference", ""),
    "reads-host": (mounted({"hostPath": {"path": "/models"}}, read_only=True), "inference", ""),
    "misspelt": ({"gpus": 0, "annotations": declare("statless")}, "unknown", ""),
    "stays": ({"gpus": 0, "annotations": {"karpenter.sh/do-not-disrupt": "true"}}, "unknown", ""),
    "pinned": ({"gpus": 0, "nodeName": "big"}, "unknown", ""),
    "declared-pinned": ({"nodeName": "big", "annotations": declare("inference")}, "unknown", ""),
    "saves": ({"annotations": {"gpufleet.io/checkpoint": "/ckpt"}}, "checkpointable", ""),
    "shell": ({"container": {"tty": True, "stdin": True}}, "interactive", ""),
}


def test_only_what_surely_loses_nothing_is_inferred_to_be_movable(cluster, kubernetes):
    cluster.add_node("big", gpus=256)
    for name, (template, _, _) in DEPLOYED.items():
        cluster.run_deployment(name, node="big", **template)
    cluster.run_deployment("database", path=APPS[1], node="big", gpus=0)
    cluster.run_job("job", node="big")
    cluster.run_pod("bare", node="big", gpus=0)

    apps = {pod["metadata"]["uid"]: pod["metadata"].get("labels", {}).get("app") for pod in cluster.pods()}
    seen = {apps[work.id]: (work.kind, work.local_data) for work in view(kubernetes, "big").work}
    others = {"database": ("unknown", ""), "job": ("batch", ""), None: ("unknown", "")}
    assert seen == {name: (kind, data) for name, (_, kind, data) in DEPLOYED.items()} | others


def test_a_declaration_is_shown(cluster, kubernetes):
    cluster.run_job("train", node="a", annotations=declare("Checkpointable", owner="nlp", checkpoint="/ckpt/run"))
    work = work_on(kubernetes, "a")
    assert (work.kind, work.owner, work.checkpoint) == (WorkClass.CHECKPOINTABLE, "nlp", "/ckpt/run")
    assert (work.restart, work.note) == ("by its Job train", "")
    assert work.started_at <= view(kubernetes).at


def test_work_that_would_not_start_again_is_not_movable(cluster, kubernetes):
    declared = declare("checkpointable", checkpoint="/ckpt")
    cluster.run_pod("bare", node="a", annotations=declared)
    cluster.run_job("brittle", node="b", annotations=declared, job={"backoffLimit": 0})
    cluster.run_job("prepared", node="c", annotations=declared, job=OUTLIVES_EVICTION)
    bare, brittle, prepared = (work_on(kubernetes, node) for node in "abc")
    assert [work.kind for work in (bare, brittle, prepared)] == ["unknown", "unknown", "checkpointable"]
    assert "no controller" in bare.note
    assert "backoffLimit" in brittle.note


def test_what_gets_past_a_block_is_reported(cluster, kubernetes):
    cordon = {"key": "node.kubernetes.io/unschedulable", "operator": "Exists"}
    cluster.run_pod("cordon-only", node="a", gpus=1, tolerations=[cordon])
    kubernetes.block({"a": "Xid 79"})
    cluster.run_pod("pinned", nodeName="a", gpus=1)
    cluster.run_pod("tolerant", node="a", gpus=1, tolerations=[{"operator": "Exists"}])
    assert [work.bypass for work in view(kubernetes).work] == [
        "",
        "it names its node in nodeName",
        "it tolerates the cordon and the repair taint",
    ]


SLICED = {
    "time slicing": ({"nvidia.com/gpu": 32}, {"gpu.replicas": "4"}, {"nvidia.com/gpu": 2}, 8, 0.5),
    "renamed": ({"nvidia.com/gpu.shared": 16}, {"gpu.replicas": "2"}, {"nvidia.com/gpu.shared": 1}, 8, 0.5),
    "mixed MIG": ({"nvidia.com/mig-3g.40gb": 16}, {}, {"nvidia.com/mig-3g.40gb": 2}, None, 6 / 7),
    "single MIG": ({"nvidia.com/gpu": 56}, {"gpu.product": "H100-MIG-1g.10gb"}, {"nvidia.com/gpu": 1}, None, 1 / 7),
    "A30": ({"nvidia.com/gpu": 4}, {"gpu.product": "A30-MIG-1g.6gb"}, {"nvidia.com/gpu": 1}, None, 1 / 4),
    "shared MIG": (
        *({"nvidia.com/mig-1g.10gb.shared": 14}, {"mig-1g.10gb.replicas": "2"}, {"nvidia.com/mig-1g.10gb.shared": 1}),
        *(None, 1 / 14),
    ),
}


@pytest.mark.parametrize(("offer", "labels", "request_", "offered", "taken"), SLICED.values(), ids=SLICED)
def test_slices_count_as_fractions_of_a_gpu(cluster, kubernetes, offer, labels, request_, offered, taken):
    cluster.add_node("d", gpus=offer, labels={f"nvidia.com/{key}": value for key, value in labels.items()})
    cluster.run_pod("tenant", node="d", gpus=request_)
    assert view(kubernetes, "d").gpus == offered
    assert work_on(kubernetes, "d").gpus == pytest.approx(taken)


def test_init_containers_and_sidecars_hold_gpus(cluster, kubernetes):
    def init(name, gpus, **more):
        return {"name": name, "image": "none", "resources": {"limits": {"nvidia.com/gpu": gpus}}, **more}

    sidecar = init("sidecar", 1, restartPolicy="Always")
    cluster.run_pod("warms-up", node="a", gpus=0, initContainers=[init("first", 2), init("second", 3)])
    cluster.run_pod("beside", node="b", gpus=2, initContainers=[sidecar])
    cluster.run_pod("both", node="c", gpus=2, initContainers=[sidecar, init("later", 4)])
    assert [work_on(kubernetes, node).gpus for node in "abc"] == [3, 3, 5]


def test_dra_claims_count_and_an_unreadable_one_is_a_gpu(cluster, kubernetes):
    def allocate(name, driver, *devices):
        asked = {"requests": [{"name": "r", "exactly": {"deviceClassName": "any"}}]}
        cluster.send("POST", CLAIMS, {"metadata": {"name": name}, "spec": {"devices": asked}})
        results = [{"request": "r", "driver": driver, "pool": "a", "device": device} for device in devices]
        cluster.send("PATCH", f"{CLAIMS}/{name}/status", {"status": {"allocation": {"devices": {"results": results}}}})

    allocate("gpus", "gpu.nvidia.com", "gpu-0", "gpu-1")
    allocate("nic", "nic.example.com", "port-0")
    allocate("made", "gpu.nvidia.com", "gpu-2-mig-3g40gb-9-0")
    for name in ("gpus", "lost", "nic"):
        cluster.create_pod(name, gpus=0, nodeName="a", resourceClaims=[{"name": "c", "resourceClaimName": name}])
    cluster.create_pod("t", gpus=0, nodeName="a", resourceClaims=[{"name": "c", "resourceClaimTemplateName": "t"}])
    made = {"resourceClaimStatuses": [{"name": "c", "resourceClaimName": "made"}]}
    cluster.send("PATCH", f"{PODS}/t/status", {"status": made})

    for asked in (["a"], ["a", "b"]):
        assert [work.gpus for work in kubernetes.survey(asked)["a"].work] == pytest.approx([2, 1, 0, 3 / 7])


def test_other_gpu_resources_can_be_named(cluster):
    cluster.add_node("d", gpus={"amd.com/gpu": 4})
    cluster.run_pod("train", gpus={"amd.com/gpu": 3})
    assert work_on(scheduler_for(cluster.kubeconfig, gpu_resources="amd.com/*"), "d").gpus == 3


def test_the_account_can_do_no_more_than_it_needs(cluster):
    def allowed(verb, resource, subresource="", group=""):
        asked = {"verb": verb, "resource": resource, "subresource": subresource, "group": group}
        spec = {"user": "system:serviceaccount:gpufleet:gpufleet", "resourceAttributes": asked}
        review = cluster.send("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    wait_for(lambda: allowed("patch", "nodes"), "the account's rights")
    assert allowed("list", "jobsets", group="jobset.x-k8s.io")
    beyond = [("list", "secrets"), ("create", "pods"), ("create", "pods", "exec"), ("delete", "nodes")]
    assert not [right for right in beyond if allowed(*right)]
