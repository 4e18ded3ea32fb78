"""Every module that runs on hosts, under Python 3.9. The other files in this folder use that Python too."""

import base64
import gzip
import hashlib
import json
import subprocess
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair import plugins
from ansible_collections.gpufleet.repair.plugins.plugin_utils.probing import packed_pynvml
from tests.checks.modules import PATHS, call, create_host

pytestmark = pytest.mark.lab

IMPORT_ALL = f"""
import importlib, pkgutil, sys
sys.path += {PATHS!r}
package = importlib.import_module("{plugins.__name__}.module_utils")
for found in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    importlib.import_module(found.name)
print(*sys.version_info[:2])
"""


@pytest.fixture
def host(tmp_path):
    return create_host(tmp_path / "node-1", gpus=2, ports=1)


def test_all_host_code_loads_under_a_real_3_9(host):
    version = subprocess.check_output([host.python, "-c", IMPORT_ALL], text=True)
    assert version == "3 9\n", "Run `sudo tests/lab/install`."


def test_installing_the_preflight_again_changes_nothing(host, monkeypatch):
    arguments = {"path": str(host.folder / "preflight"), "settings": {"root": "/", "gpus": 2, "rdma_ports": 0}}
    for seed, changed in (("1", True), ("2", False)):
        monkeypatch.setenv("PYTHONHASHSEED", seed)
        assert call(host, "preflight_program", root=None, **arguments)["changed"] == changed


def test_this_folder_runs_every_module_that_has_code():
    tests = "".join(file.read_text() for file in Path(__file__).parent.glob("*.py"))
    modules = [
        file for file in Path(plugins.__file__).with_name("modules").glob("*.py") if "main()" in file.read_text()
    ]
    assert len(modules) > 10
    assert [file.stem for file in modules if f'host, "{file.stem}"' not in tests] == []


def test_probing(host):
    host.xid(79)
    host.start_process("train", job="7")
    host.report("fan", "It has stopped")
    host.mount("/mnt/checkpoints")
    probes = call(host, "probe", pynvml=packed_pynvml(), checkpoint_dirs=["/mnt/checkpoints"])["facts"]["probes"]
    assert {name: probe["detail"] for name, probe in probes.items() if probe["status"] != "ok"} == {}
    assert [event["code"] for event in probes["kernel_log"]["events"]] == [79]
    assert call(host, "gpu_facts", pynvml=packed_pynvml())["ansible_facts"]["gpu"] == probes["gpu"]
    assert call(host, "rdma_facts")["ansible_facts"]["rdma"] == probes["rdma"]
    assert call(host, "check_host", reboot_command="shutdown")["can_reboot"]


def test_emptying(host):
    folder = host.mount("/mnt/checkpoints")
    (folder / "weights").write_bytes(b"1")
    manifest = {"token": "t", "files": {"weights": hashlib.sha256(b"1").hexdigest()}}
    (folder / "gpufleet-checkpoint.json").write_text(json.dumps(manifest))
    assert call(host, "verify_checkpoint", folder="/mnt/checkpoints", token="t", wait=0)["verified"]
    host.start_process()
    processes = [f"{each['pid']}:{each['started']}" for each in host.state["now"]["processes"]]
    assert call(host, "stop_processes", processes=processes, wait=5)["changed"]
    assert host.state["now"]["processes"] == []


def test_saving_logs_and_rebooting(host):
    host.xid(79)
    assert b"fallen off the bus" in gzip.decompress(base64.b64decode(call(host, "log_bundle")["files"]["kernel.log"]))
    call(host, "reboot", boot_id=host.boot_id, attempt=1, command=["shutdown", "-r", "now"])
    assert host.boots == 1
