"""Sweeps against a real Kubernetes control plane, under the account of deploy/rbac.yml."""

import json
import sys
import threading
from contextlib import contextmanager

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passes import Pass
from tests.lab.kubernetes import CLAIMS, DEPLOYMENTS, NODES, OUTLIVES_EVICTION, declare, is_ready
from tests.lab.processes import Process, wait_for
from tests.schedulers.gateway import gateway
from tests.site import UNATTENDED
from tests.stories.evacuation_rig import TRAINING, approve, break_gpus, fleet, interrupts, just_before_its_repair, story

pytestmark = pytest.mark.lab

REQUEST = "gpufleet.io/checkpoint-request"


def on_kubernetes(cluster, folder, *names, **policy):
    for name in names:
        cluster.add_node(name, gpus=2)
    return fleet(folder, names, cluster.variables, **policy)


def preferring(*nodes):
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(nodes)}]}
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": term}]}}


def start_training(cluster, name, node, folder):
    annotations = declare("checkpointable", checkpoint=str(folder))
    placed = cluster.run_job(name, job=OUTLIVES_EVICTION, gpus=1, annotations=annotations, affinity=preferring(node))
    assert placed == [node]


@contextmanager
def container(cluster, app, folder):
    """Run the example's program for the app's ready pod, and keep its downward API file up to date."""
    [pod] = wait_for(lambda: list(filter(is_ready, cluster.pods(app))), f"a pod of {app}")
    name, ended = pod["metadata"]["name"], threading.Event()
    (request := folder.parent / f"{name}.request").touch()

    def project():
        while not ended.wait(0.2) and (now := cluster.pod(name)):
            request.write_text(now["metadata"]["annotations"].get(REQUEST, ""))

    threading.Thread(target=project, daemon=True).start()
    argv = [sys.executable, TRAINING / "train.py", folder, f"--request-file={request}"]
    try:
        with Process(argv, folder.parent / f"{name}.log") as process:
            process.wait_until(lambda: "Starting" in process.log.read_text(), "training to start")
            yield process
    finally:
        ended.set()


def test_a_job_resumes_from_its_checkpoint_and_a_service_on_two_faulty_hosts_keeps_its_replicas(cluster, tmp_path):
    site = on_kubernetes(cluster, tmp_path, "train", "serve-1", "serve-2", "spare-1", "spare-2", "spare-3")
    serving = {"gpus": 2, "annotations": declare("inference"), "affinity": preferring("serve-1", "serve-2")}
    assert cluster.run_deployment("llm", replicas=2, **serving) == ["serve-1", "serve-2"]
    start_training(cluster, "training", "train", folder := site.checkpoints / "run")
    break_gpus(site, "train", "serve-1", "serve-2")

    with cluster.ready_counts("llm") as ready:
        with container(cluster, "training", folder), cluster.requests() as made:
            site.sweep()
        site.sweep("--limit", "train,serve-*")
        wait_for(lambda: all(node.startswith("spare") for node in cluster.ready_on("llm")), "the replicas to move")
    assert min(ready) == 2
    assert not [address for _, address in made if "spare" in address], "no request is about a healthy node"
    assert cluster.find(f"{DEPLOYMENTS}/llm")["spec"]["replicas"] == 2

    [saved] = json.loads((folder / "gpufleet-checkpoint.json").read_text())["files"]
    step = json.loads((folder / saved).read_text())["step"]
    with container(cluster, "training", folder) as resumed:
        assert resumed.log.read_text() == f"Starting from step {step}\n"
    assert cluster.ready_on("training")[0].startswith("spare")
    moves = [event.data["verb"] for event in site.store.events("train", ["move"])]
    assert moves == ["checkpoint", "verify", "evict"]
    assert (site.state("train"), site.requests("train")) == ("awaiting_approval", ["reboot"])
    assert [site.actions(host) for host in ("train", "serve-1", "serve-2")] == [["quarantine"]] * 3


def test_a_checkpoint_that_is_old_damaged_or_unreadable_elsewhere_evicts_nothing(cluster, tmp_path):
    site = on_kubernetes(cluster, tmp_path, "old", "damaged", "private", "spare-1", "spare-2")
    for name in ("old", "damaged", "private"):
        start_training(cluster, name, name, site.checkpoints / name)
    break_gpus(site, "old", "damaged", "private")
    site.sweep("-e", "evacuate_checkpoint_wait=0")

    for name in ("old", "damaged", "private"):
        token = "an earlier one" if name == "old" else cluster.pods(name)[0]["metadata"]["annotations"][REQUEST]
        (request := tmp_path / "request").write_text(token)
        site.run(sys.executable, TRAINING / "train.py", site.checkpoints / name, "--steps=1", "--request-file", request)
    (site.checkpoints / "damaged/step-1.json").write_text("half")
    for spare in ("spare-1", "spare-2"):
        site.hardware[spare].fail_path(str(site.checkpoints / "private"))
    site.sweep("-e", "evacuate_checkpoint_wait=0", "--limit", "!spare-*")

    assert [cluster.ready_on(name) for name in ("old", "damaged", "private")] == [["old"], ["damaged"], ["private"]]
    assert site.state("old") == "evacuating"
    assert "does not match its checksum" in site.holds("damaged")["obstacle"]
    assert "cannot read its checkpoint" in site.holds("private")["obstacle"]


def test_batch_work_ends_by_itself_an_owner_approves_an_interrupt_and_only_force_passes_a_budget(cluster, tmp_path):
    roles = {"platform": "ada", "hardware": "ada", "restoration": "ada"}
    site = on_kubernetes(cluster, tmp_path, "batch", "claim", "guarded", "spare", wait_for_idle="0s", approvers=roles)
    site.set("claim", gpu_reset=True)
    site.set("batch", wait_for_idle="2h")
    site.set("guarded", mode="automatic", consent={"xid_79": ["interrupt"]})
    cluster.run_job("sums", gpus=2, node="batch")
    asked = {"requests": [{"name": "r", "exactly": {"deviceClassName": "any"}}]}
    cluster.send("POST", CLAIMS, {"metadata": {"name": "gpus"}, "spec": {"devices": asked}})
    given = [{"request": "r", "driver": "gpu.nvidia.com", "pool": "claim", "device": f"gpu-{n}"} for n in range(2)]
    cluster.send("PATCH", f"{CLAIMS}/gpus/status", {"status": {"allocation": {"devices": {"results": given}}}})
    through_dra = {"gpus": 0, "nodeName": "claim", "resourceClaims": [{"name": "c", "resourceClaimName": "gpus"}]}
    cluster.run_pod("notebook", annotations=declare("interactive", owner="grace"), **through_dra)
    cluster.run_pod("db", gpus=1, node="guarded", labels={"app": "db"})
    cluster.add_budget("keep-db", "db", minAvailable=1)
    break_gpus(site, "batch", "guarded")
    site.hardware["claim"].xid(119)  # A GPU reset waits only for pods that hold GPUs.
    site.sweep()

    assert all(map(is_ready, cluster.pods()))
    assert "to end" in site.holds("batch")["work"]
    assert (site.requests("batch"), sorted(site.requests("claim"))) == (["reboot"], ["interrupt", "reset_gpu"])
    [request] = [request for request in site.record("guarded").open_requests if request.action == "interrupt"]
    assert request.force
    assert "pod default/db" in request.brief["affected"]
    assert "keep-db" in request.brief["affected"]
    with pytest.raises(RefusedError, match="only the work's owner"):
        approve(site, "claim", "interrupt", who="ada")
    with pytest.raises(RefusedError, match="approve it with force"):
        approve(site, "guarded", "interrupt", who="default")

    approve(site, "claim", "interrupt", who="grace")
    approve(site, "guarded", "interrupt", who="default", force=True)
    cluster.finish_pod(cluster.pods("sums")[0]["metadata"]["name"])
    site.sweep("--limit", "!spare")

    wait_for(lambda: not cluster.pod("notebook") and not cluster.pod("db"), "both pods to go")
    assert (site.state("batch"), interrupts(site, "batch")) == ("awaiting_approval", [])
    [stopped] = interrupts(site, "claim")
    assert (stopped.actor, stopped.data["jobs"]) == ("grace", ["pod default/notebook"])
    assert 0 < stopped.data["lost_gpu_hours"] < 1
    forced = interrupts(site, "guarded")[-1]
    assert (forced.actor, forced.data["force"]) == ("default", True)
    assert [host.boots for host in site.hardware.values()] == [0] * 4


def test_no_reboot_when_work_lands_the_api_stops_answering_or_a_person_uncordons(cluster, tmp_path):
    site = on_kubernetes(cluster, tmp_path, "lands", "cut-off", "opened", "spare", **UNATTENDED)
    own_config = cluster.write_kubeconfig(tmp_path / "own.conf", {"token": cluster.token})
    site.set("cut-off", kubeconfig=str(own_config))
    cluster.run_deployment("llm", gpus=1, annotations=declare("inference"), affinity=preferring("opened"))
    cluster.kubelets.starting = False
    break_gpus(site, "lands", "cut-off", "opened")

    with (
        gateway(lambda _: (503, {"message": "etcd is down"})) as broken,
        just_before_its_repair(site.hardware["lands"], lambda: cluster.create_pod("late", gpus=1, nodeName="lands")),
        just_before_its_repair(site.hardware["cut-off"], lambda: cluster.write_kubeconfig(own_config, {}, broken)),
    ):
        site.sweep()
    assert "pod default/late" in site.holds("lands")["work"]
    assert "etcd is down" in site.holds("cut-off")["scheduler"]
    assert cluster.find(f"{DEPLOYMENTS}/llm")["spec"]["replicas"] == 2

    cluster.uncordon("opened")
    cluster.create_pod("new", gpus=1, nodeName="opened")
    site.sweep("--limit", "opened")
    assert "evacuation and repair are cancelled" in site.holds("opened")["conflict"]
    assert cluster.find(f"{DEPLOYMENTS}/llm")["spec"]["replicas"] == 1
    assert (cluster.ready_on("llm"), cluster.closed("opened")) == (["opened"], False)
    assert [host.boots for host in site.hardware.values()] == [0] * 4


def test_two_faults_get_one_reboot_a_later_run_releases_the_node_and_other_peoples_marks_stay(cluster, tmp_path):
    site = on_kubernetes(cluster, tmp_path, "plain", "marked", **UNATTENDED)
    theirs = {"unschedulable": True, "taints": [{"key": "audit", "effect": "NoSchedule"}]}
    cluster.send("PATCH", f"{NODES}/marked", {"spec": theirs})
    break_gpus(site, "plain", "marked")
    site.hardware["plain"].xid(79, gpu=1)

    site.sweep("-e", "reboot_wait=0")
    assert (site.state("plain"), cluster.closed("plain")) == ("under_repair", True)
    site.sweep()
    assert cluster.node("marked")["spec"] == theirs
    assert "stays closed by someone else" in story(site, "marked")

    assert cluster.run_pod("next", gpus=2) == "plain"
    site.sweep("--limit", "plain")
    assert (site.state("plain"), site.hardware["plain"].boots) == ("eligible", 1)
    assert site.actions("plain") == ["quarantine", "reboot", "restore"]


def test_no_pass_makes_a_request_for_each_healthy_node(cluster, tmp_path):
    def requests_of_a_pass(names):
        policy = read_policy({**cluster.variables, "gpufleet_store": str(tmp_path / "store.db")})
        with cluster.requests() as made:
            Pass(dict.fromkeys(names, policy)).decide({name: Evidence() for name in names})
        return made

    names = [f"node-{number}" for number in range(20)]
    cluster.add_nodes(*names)
    cluster.run_job("training", ranks=20, annotations=declare("checkpointable", checkpoint="/mnt/run"))
    assert requests_of_a_pass(names) == requests_of_a_pass(names[:2])
