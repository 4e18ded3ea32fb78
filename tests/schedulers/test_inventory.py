import json
import sys

from gpufleet.standin.scheduler import StandinScheduler
from tests.schedulers.inventories import ansible_inventory, listed


def test_a_command_scheduler_lists_its_nodes(tmp_path):
    command = StandinScheduler.create(tmp_path, {"b": 4, "a": 8}).command
    inventory = listed(tmp_path, scheduler="command", scheduler_command=command, groups={"big": "node_gpus == 8"})
    assert (inventory["gpu_nodes"]["hosts"], inventory["big"]["hosts"]) == (["a", "b"], ["a"])
    assert inventory["_meta"]["hostvars"]["a"]["gpufleet_scheduler_command"] == command


def test_what_a_node_says_of_itself_stays_text(tmp_path):
    node = {"name": "a", "address": "-v", "model": "{{ 7 * 7 }}", "pools": ["gpu-a.1"]}
    command = [sys.executable, "-c", "import sys; print(open(sys.argv[1]).read())", str(tmp_path / "answer")]
    (tmp_path / "answer").write_text(json.dumps({"nodes": [node]}))
    inventory = listed(tmp_path, scheduler="command", scheduler_command=command, compose={"copy": "node_gpu_model"})
    host = inventory["_meta"]["hostvars"]["a"]
    assert (host["copy"], host["gpufleet_pool"], host.get("ansible_host")) == ("{{ 7 * 7 }}", "gpu-a.1", None)
    assert inventory["pool_gpu_a_1"]["hosts"] == ["a"]


MISTAKES = {
    "Did you mean kubeconfig?": {"scheduler": "none", "kubeconfg": "config"},
    "Did you mean slurm?": {"scheduler": "slurn"},
    "There is no kubeconfig at": {"scheduler": "kubernetes", "kubeconfig": "missing"},
    "has no GPU nodes": {"scheduler": "none"},
}


def test_each_mistake_is_named(tmp_path):
    done = ansible_inventory(tmp_path, *MISTAKES.values())
    assert done.returncode
    assert [message for message in MISTAKES if message not in " ".join(done.stderr.split())] == []
    assert "Traceback" not in done.stderr
