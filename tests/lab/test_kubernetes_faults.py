"""Conflicts, throttling, lost answers and expired tokens, between gpufleet and a real API server."""

import json
import sys
import tempfile
from base64 import b64encode
from contextlib import ExitStack, suppress
from itertools import count

import pytest
import urllib3
from kubernetes.config import incluster_config

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import SchedulerError
from tests.lab.kubernetes import DEPLOYMENTS, NODES, PODS, declare, scheduler_for, work_on
from tests.lab.processes import wait_for
from tests.schedulers.gateway import forget_clusters, gateway

pytestmark = pytest.mark.lab


@pytest.fixture(autouse=True)
def _no_other_cluster(monkeypatch, tmp_path):
    forget_clusters(monkeypatch, tmp_path)


@pytest.fixture
def through(cluster, tmp_path):
    """Make a scheduler whose requests pass `meddle`, which may answer one in the API server's place."""
    upstream = urllib3.PoolManager(ca_certs=cluster.authority)

    def connect(meddle):
        def forward(request):
            if answer := meddle(request):
                return answer
            url = cluster.server + request.path
            response = upstream.request(request.method, url, body=request.body, headers=request.headers)
            return response.status, response.data

        server = servers.enter_context(gateway(forward))
        return scheduler_for(cluster.write_kubeconfig(tmp_path / "config", {"token": cluster.token}, server))

    with ExitStack() as servers:
        yield connect


def test_what_others_change_during_a_block_is_kept(cluster, kubernetes, through):
    first, second = ({"key": key, "effect": "NoSchedule"} for key in ("first", "second"))
    changes = [{"unschedulable": True, "taints": [first]}]

    def race(request):
        if request.method == "PATCH" and changes:
            cluster.send("PATCH", f"{NODES}/a", {"spec": changes.pop()})

    racing = through(race)
    assert racing.block({"a": "Xid 79"}) == {}
    changes.append({"taints": [*cluster.node("a")["spec"]["taints"], second]})
    racing.unblock("a")
    assert cluster.node("a")["spec"] == {"unschedulable": True, "taints": [first, second]}


def test_throttled_requests_are_sent_again(cluster, kubernetes, through):
    cluster.run_pod("train", node="a")
    turn = count()
    throttled = through(lambda _: next(turn) % 2 == 0 and (429, b"Too many requests", {"Retry-After": "0"}))
    assert throttled.block({"a": "Xid 79"}) == {}
    throttled.evict("a", work_on(throttled, "a"))
    wait_for(lambda: not cluster.pods(), "the pod to go")
    assert cluster.closed("a")


def test_a_pod_that_takes_the_name_just_before_an_eviction_stays(cluster, kubernetes, through):
    def swap(request):
        if request.path.endswith("/eviction"):
            cluster.send("DELETE", f"{PODS}/train", {"gracePeriodSeconds": 0})
            cluster.run_pod("train", node="b")

    cluster.run_pod("train", node="a")
    through(swap).evict("a", work_on(kubernetes, "a"))
    assert not work_on(kubernetes, "b").leaving


def test_claims_that_the_account_may_not_read_count_as_gpus(cluster, kubernetes, through):
    cluster.create_pod("train", gpus=0, nodeName="a", resourceClaims=[{"name": "c", "resourceClaimName": "c"}])
    assert work_on(through(lambda request: "resourceclaims" in request.path and (403, {})), "a").gpus == 1


def dying_at(write):
    """Lets a run get as far as its nth change, and nothing through after that."""
    writes = []

    def meddle(request):
        writes.extend([request] * (request.method != "GET"))
        return len(writes) > write and (503, {})

    return meddle


@pytest.mark.parametrize("write", range(4))
def test_a_replacement_is_finished_wherever_its_run_was_killed(cluster, kubernetes, through, write):
    def move(scheduler):
        for work in scheduler.survey([node])[node].work:
            scheduler.replace(node, work)
            wait_for(lambda: all(w.replaced or w.leaving for w in scheduler.survey([node])[node].work), "a replacement")
            scheduler.evict(node, work)
        scheduler.tidy(node)

    [node] = cluster.run_deployment("serve", annotations=declare("inference"))
    kubernetes.block({node: "Xid 79"})
    with cluster.ready_counts("serve") as counts:
        with pytest.raises(SchedulerError, match="503"):
            move(through(dying_at(write)))
        move(kubernetes)
        wait_for(lambda: len(cluster.pods("serve")) == 1, "one replica to remain")
    assert min(counts) == 1
    assert cluster.ready_on("serve") not in ([], [node])
    assert cluster.find(f"{DEPLOYMENTS}/serve")["spec"]["replicas"] == 1


def test_a_group_that_was_half_evicted_is_finished(cluster, kubernetes, through):
    for node in "abc":
        cluster.run_pod(f"rank-{node}", node=node, labels={"training.kubeflow.org/job-name": "x"})
    work = work_on(kubernetes, "a")
    with suppress(SchedulerError):
        through(dying_at(4)).evict("a", work)  # After three dry runs and one eviction.
    wait_for(lambda: len(cluster.pods()) == 2, "one rank to go")
    kubernetes.evict("a", work)
    wait_for(lambda: not cluster.pods(), "the other ranks to go")


def test_an_expired_token_is_named_and_never_shown(cluster, kubernetes, tmp_path):
    token = cluster.expired_token()
    with pytest.raises(SchedulerError, match=r"refused the credentials of the kubeconfig .*expired") as failure:
        scheduler_for(cluster.write_kubeconfig(tmp_path / "config", {"token": token})).survey(["a"])
    assert not any(part in str(failure.value) for part in token.split("."))


def test_a_token_file_is_read_again_when_its_token_expires(cluster, kubernetes, tmp_path):
    (tmp_path / "token").write_text(cluster.expired_token())
    rotating = scheduler_for(cluster.write_kubeconfig(tmp_path / "config", {"tokenFile": "token"}))
    (tmp_path / "token").write_text(f"{cluster.token}\n")
    assert rotating.block(dict.fromkeys("abc", "Xid 79")) == {}


def test_a_credential_plugin_is_asked_again_when_its_token_expires(cluster, kubernetes, tmp_path):
    def issue(token):
        credential = {"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}}
        (tmp_path / "issued").write_text(json.dumps(credential))

    version = "client.authentication.k8s.io/v1"
    plugin = {"apiVersion": version, "command": sys.executable, "args": ["-c", "print(open('issued').read())"]}
    issue(cluster.expired_token())
    renewing = scheduler_for(cluster.write_kubeconfig(tmp_path / "config", {"exec": plugin}))
    issue(cluster.token)
    assert renewing.survey(["a"])["a"].ready


def test_a_pod_uses_its_service_account(cluster, kubernetes, monkeypatch, tmp_path):
    (tmp_path / "token").write_text(cluster.token)
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(cluster.authority))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(cluster.port))
    assert scheduler_for("").survey(["a"])["a"].ready


def test_a_client_certificate_works_and_its_key_is_not_left_on_disk(cluster, kubernetes, monkeypatch, tmp_path):
    parts = {"client-certificate-data": "client.crt", "client-key-data": "client.key"}
    user = {key: b64encode((cluster.folder / file).read_bytes()).decode() for key, file in parts.items()}
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    for _ in range(2):
        assert scheduler_for(cluster.write_kubeconfig(tmp_path / "config", user)).survey(["a"])["a"].ready
    assert not list((tmp_path / "temporary").iterdir())


def test_a_server_with_another_certificate_is_refused(cluster, tmp_path):
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {
        "server": cluster.server,
        "certificate-authority": f"{cluster.folder}/client.crt",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    with pytest.raises(SchedulerError, match="certificate verify failed"):
        scheduler_for(tmp_path / "config").survey(["a"])
