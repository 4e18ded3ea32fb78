"""The inventory plugin on the real schedulers."""

import shutil

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from tests.lab.kubernetes import SLICES
from tests.schedulers.inventories import listed

pytestmark = pytest.mark.lab


def test_kubernetes_gives_its_gpu_nodes_with_addresses_and_pools(cluster, tmp_path):
    h100 = {"nvidia.com/gpu.product": "H100", "cloud.google.com/gke-nodepool": "train-a"}
    cluster.add_node("whole", labels=h100, address="192.0.2.1")
    cluster.add_node("sliced", gpus=16, labels={"nvidia.com/gpu.replicas": "4", "gpufleet.io/pool": "serve"})
    cluster.add_node("no-driver", gpus={}, labels={"nvidia.com/gpu.present": "true"})
    cluster.add_node("dra", gpus={})
    cluster.add_node("cpu", gpus={})
    pool = {"name": "dra", "generation": 1, "resourceSliceCount": 1}
    devices = [{"name": name} for name in ("gpu-0", "gpu-vfio-0", "gpu-1-mig-1g5gb-19-0", "gpu-1-mig-1g5gb-19-1")]
    offer = {"driver": "gpu.nvidia.com", "nodeName": "dra", "pool": pool, "devices": devices}
    cluster.send("POST", SLICES, {"metadata": {"name": "dra"}, "spec": offer})
    shutil.copy(cluster.kubeconfig, tmp_path / "config")

    by_model = {"key": "node_gpu_model or 'unknown'", "prefix": "model"}
    inventory = listed(tmp_path, scheduler="kubernetes", kubeconfig="config", keyed_groups=[by_model])

    hosts = inventory["_meta"]["hostvars"]
    assert {name: host["node_gpus"] for name, host in hosts.items()} == {
        "whole": 8,
        "sliced": 4,
        "dra": 2,
        "no-driver": 0,
    }
    assert inventory["pool_train_a"] == inventory["model_H100"] == {"hosts": ["whole"]}
    assert hosts["whole"]["ansible_host"] == "192.0.2.1"
    policy = read_policy(hosts["sliced"])
    assert (policy.scheduler, policy.kubeconfig, policy.pool) == ("kubernetes", str(tmp_path / "config"), "serve")


def test_slurm_gives_its_gpu_nodes_with_partitions(slurm, tmp_path):
    inventory = listed(tmp_path, **{name.removeprefix("gpufleet_"): value for name, value in slurm.variables.items()})
    assert inventory["gpu_nodes"]["hosts"] == list(slurm.nodes)
    assert inventory["pool_scavenger"]["hosts"] == ["node-2", "node-3"]
    assert inventory["_meta"]["hostvars"]["node-1"]["node_gpus"] == slurm.gpus_per_node
