"""Kubeconfigs as people have them, and API servers that misbehave."""

import socket
import sys
import threading
import traceback

import pytest
import yaml

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.kubernetes.eviction import selects
from tests.lab.kubernetes import scheduler_for
from tests.schedulers.gateway import forget_clusters, gateway

TOKEN = "s3cret-t0ken"
NODE = {"metadata": {"name": "a", "resourceVersion": "1"}, "spec": {}, "status": {}}


@pytest.fixture(autouse=True)
def config(monkeypatch, tmp_path):
    forget_clusters(monkeypatch, tmp_path)
    return tmp_path / "config"


def kubeconfig(server="https://127.0.0.1:1", cluster=None, user=None):
    return yaml.safe_dump(
        {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster or {"server": server}}],
            "users": [{"name": "test", "user": user or {"token": TOKEN}}],
        }
    )


def survey(config, server, **settings):
    config.write_text(kubeconfig(server))
    return scheduler_for(config, **settings).survey(["a"])["a"]


def one_idle_node(request):
    if request.headers.get("authorization") != f"Bearer {TOKEN}":
        return 401, {"message": "Unauthorized"}
    return 200, {"metadata": {}, "items": [NODE] if "/nodes" in request.path else []}


def shown(failure):
    return "".join(traceback.format_exception(failure.value))


BROKEN = {
    "file is empty": "",
    "not laid out as a kubeconfig": f"token {TOKEN}",
    "not valid YAML at line 3": f"users:\n- token: {TOKEN}\n\tname: x",
    "not UTF-8": kubeconfig().encode("utf-16"),
    "Expected key current-context": kubeconfig().replace("current-context", "other"),
    "no https:// server": kubeconfig(cluster={"tls-server-name": "x"}),
    "File does not exist": kubeconfig(cluster={"server": "https://127.0.0.1:1", "certificate-authority": "ca.crt"}),
    "certificate or key": kubeconfig(user={"client-certificate-data": "eA==", "client-key-data": "eA=="}),
    "No such file": kubeconfig(user={"tokenFile": "token"}),
    "not one line": kubeconfig(user={"token": f"{TOKEN}\n{TOKEN}"}),
    "plugin failed": kubeconfig(user={"exec": {"apiVersion": "v1", "command": "false"}}),
}


@pytest.mark.parametrize(("cause", "content"), BROKEN.items(), ids=BROKEN)
def test_a_broken_kubeconfig_is_named_and_never_quoted(config, cause, content):
    config.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"{config}.*{cause}") as failure:
        scheduler_for(config)
    assert TOKEN not in shown(failure)


def test_an_unknown_context_is_named(config):
    config.write_text(kubeconfig())
    with pytest.raises(InputError, match="with name prod"):
        scheduler_for(config, kube_context="prod")


def test_a_missing_kubeconfig_never_falls_back_to_another(config, monkeypatch):
    with pytest.raises(InputError, match=r"no kubeconfig at ~/\.kube/config.*gpufleet_kubeconfig"):
        scheduler_for("")
    config.write_text(kubeconfig())
    monkeypatch.setenv("KUBECONFIG", str(config))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    with pytest.raises(InputError, match=r"no kubeconfig at .*absent"):
        scheduler_for(config.with_name("absent"))


def test_the_default_kubeconfigs_are_found_as_saved_on_windows(config, monkeypatch, tmp_path):
    with gateway(one_idle_node) as server:
        config.write_text(f"# Our cluster\n\n{kubeconfig(server)}", encoding="utf-8-sig", newline="\r\n")
        monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'absent'}:{config}")
        assert not scheduler_for("").survey(["a"])["a"].error
        monkeypatch.delenv("KUBECONFIG")
        (tmp_path / ".kube").mkdir()
        config.rename(tmp_path / ".kube/config")
        assert not scheduler_for("").survey(["a"])["a"].error


def test_a_credential_plugin_has_a_deadline(config):
    plugin = {"apiVersion": "v1", "command": sys.executable, "args": ["-c", "import time; time.sleep(4)"]}
    config.write_text(kubeconfig(user={"exec": plugin}))
    with pytest.raises(SchedulerError, match="credential plugin gave no answer"):
        scheduler_for(config, scheduler_timeout="1s")


def test_a_server_that_is_down_is_an_error(config):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SchedulerError, match=r"does not answer.*refused") as failure:
            survey(config, f"https://127.0.0.1:{closed.getsockname()[1]}")
    assert TOKEN not in shown(failure)


def test_a_server_that_hangs_is_given_up_on_once_and_not_for_each_node(config):
    asked, over = [], threading.Event()

    def hang(request):
        asked.append(request)
        over.wait()
        return 500, {}

    with gateway(hang) as server:
        config.write_text(kubeconfig(server))
        failed = scheduler_for(config, scheduler_timeout="0.3s").block({f"n{n}": "Xid 79" for n in range(40)})
        over.set()
    assert ["timed out" in cause for cause in failed.values()] == [True] * 40
    assert len(asked) < 20


NOT_A_LIST = {
    "a login page": (200, b"<html>Sign in</html>"),
    "nothing": (200, b""),
    "another object": (200, {"kind": "Status"}),
    "cut off": (200, b'{"metadata": {}, "items": ['),
    "a redirect": (302, b"", {"Location": "/login"}),
    "forbidden": (403, {"message": "pods is forbidden"}),
    "a proxy's error": (502, b"Bad gateway"),
    "throttled for good": (429, {}, {"Retry-After": "600"}),
}


@pytest.mark.parametrize("answer", NOT_A_LIST.values(), ids=NOT_A_LIST)
def test_pods_that_cannot_be_listed_never_look_like_none(config, answer):
    def without_pods(request):
        return answer if "/pods" in request.path else one_idle_node(request)

    with gateway(without_pods) as server, pytest.raises(SchedulerError, match="GET /api/v1/pods"):
        survey(config, server)


def test_a_list_that_expires_between_pages_is_an_error(config):
    def expiring(request):
        if "continue=" in request.path:
            return 410, {"message": "The provided continue parameter is too old"}
        return 200, {"metadata": {"continue": "next"}, "items": [NODE]}

    with gateway(expiring) as server, pytest.raises(SchedulerError, match="too old"):
        survey(config, server)


@pytest.mark.parametrize(
    ("selector", "selected"),
    [
        (None, False),
        ({}, True),
        ({"matchLabels": {"app": "train"}}, True),
        ({"matchLabels": {"app": "train", "rank": "0"}}, False),
        ({"matchExpressions": [{"key": "app", "operator": "In", "values": ["serve"]}]}, False),
        ({"matchExpressions": [{"key": "rank", "operator": "NotIn", "values": ["0"]}]}, True),
        ({"matchExpressions": [{"key": "app", "operator": "Exists"}]}, True),
        ({"matchExpressions": [{"key": "app", "operator": "DoesNotExist"}]}, False),
    ],
)
def test_a_budget_selects_pods_as_kubernetes_does(selector, selected):
    assert selects(selector, {"app": "train"}) is selected
