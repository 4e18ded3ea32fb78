"""The README's first sweep, and the example inventories, as they are written."""

import json

import pytest

from tests.site import ROOT, Site

pytestmark = pytest.mark.lab


def test_a_list_of_hosts_and_the_kubernetes_inventory_are_swept_with_no_other_setting(tmp_path, cluster, ssh_hosts):
    (host,) = ssh_hosts(1)
    host.hardware.xid(79)
    cluster.add_node(host.name)
    user = Site(tmp_path, {})
    user.env["KUBECONFIG"] = str(cluster.kubeconfig)
    reach = ["-e", json.dumps(host.variables)]

    for inventory in (f"{host.name},", ROOT / "inventories/kubernetes"):
        said = user.run("gpufleet", "sweep", "-i", inventory, "-e", "ansible_become=true", *reach).stdout
        assert "Would quarantine it, then reboot" in said
    assert "NVRM: Xid" in user.run("gpufleet", "explain", host.name).stdout
    assert not cluster.closed(host.name)


def test_the_slurm_inventory_lists_the_clusters_gpu_nodes(tmp_path, slurm):
    options = {name.removeprefix("gpufleet_"): value for name, value in slurm.variables.items() if "slurm_" in name}
    example = (ROOT / "inventories/slurm/nodes.yml").read_text()
    (nodes := tmp_path / "nodes.yml").write_text(
        example + "".join(f"{k}: {json.dumps(v)}\n" for k, v in options.items())
    )
    listed = json.loads(Site(tmp_path, {}).run("ansible-inventory", "-i", nodes, "--list").stdout)
    assert sorted(listed["_meta"]["hostvars"]) == ["node-1", "node-2", "node-3"]
