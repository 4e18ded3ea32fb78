"""The modules, through ansible-playbook."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.probing import probe_arguments
from gpufleet.standin.facts import healthy_facts
from gpufleet.standin.host import StandinHost

ROOT = {"root": "{{ gpufleet_host_root }}"}


def ansible(program, *arguments):
    command = [Path(sys.executable).with_name(program), *arguments]
    done = subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def play(folder, hosts, tasks, value, *options):
    """Run the tasks, and return each host's `value`."""
    inventory = {host.folder.name: {**host.variables, "ansible_connection": "local"} for host in hosts}
    save = {"content": f"{{{{ {value} | to_json }}}}", "dest": f"{folder}/{{{{ inventory_hostname }}}}.json"}
    tasks = [*tasks, {"ansible.builtin.copy": save, "check_mode": False}]
    (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": inventory}}))
    (folder / "play.json").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    done = ansible("ansible-playbook", "-i", folder / "hosts.json", folder / "play.json", *options)
    return [json.loads((folder / f"{name}.json").read_text()) for name in inventory], done


def test_the_facts_modules_work_alone(tmp_path, host):
    bare, hung = (StandinHost.create(tmp_path / name, gpus=gpus, ports=0) for name, gpus in (("bare", 0), ("hung", 1)))
    hung.hang_nvml("UUID")
    tasks = [{"gpufleet.repair.gpu_facts": {**ROOT, "deadline": 3}}, {"gpufleet.repair.rdma_facts": ROOT}]
    (sound, without, stuck), done = play(tmp_path, [host, bare, hung], tasks, "ansible_facts")
    expected = healthy_facts("node-1", gpus=4, ports=2)["probes"]
    assert (sound["gpu"], sound["rdma"]) == (expected["gpu"], expected["rdma"])
    assert (without["gpu"]["status"], without["gpu"]["gpus"], without["rdma"]["ports"]) == ("absent", [], [])
    assert stuck["gpu"] == {"status": "hung", "detail": "no answer within 3 s"}
    assert "The GPUs are unknown" in done.stderr


def test_hard_case_20_text_stays_text_and_check_mode_writes_nothing(tmp_path, rig, host):
    text = "{{ 7 * 7 }} <b>=cmd() $(id) `id`"
    host.report("odd", text)
    host.start_process("{{7*7}}$(id)")
    host.xid(13, text=text)
    host.mount("/mnt/checkpoints")
    rig.settings = {"checkpoint_dirs": "/mnt/checkpoints"}
    tasks = [{"gpufleet.repair.probe": probe_arguments(rig.policy, None), "register": "probed"}]
    (probes,), _ = play(tmp_path, [host], tasks, "probed.facts.probes", "--check")
    assert probes["site"]["reports"][0]["summary"] == text
    assert probes["tenants"]["processes"][0]["name"] == "{{7*7}}$(id)"
    assert probes["kernel_log"]["events"][0]["line"].endswith(text)
    assert probes["checkpoint:/mnt/checkpoints"]["written"] is False


@pytest.mark.parametrize("module", ["gpu_facts", "rdma_facts", "probe"])
def test_ansible_doc_reads_it(module):
    name = f"gpufleet.repair.{module}"
    assert "deadline" in json.loads(ansible("ansible-doc", "--json", name).stdout)[name]["doc"]["options"]
