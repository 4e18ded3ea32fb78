"""A host that came back from its reboot returns only if its numbers are right."""

import pytest

from gpufleet.standin.perftest import StandinFabric
from tests.site import UNATTENDED, Site
from tests.validation.rig import PIPELINED, QUICK, fleet, results, why_out

KEPT_OUT = {
    "node-2": "625.6 is under the expected 646 (95% of the fleet median, 680)",
    "node-3": "memory on 0000:2a:00",
    "node-4": "execution on 0000:2a:00",
    "node-5": "mlx5_0/1 runs at 200 of 400 Gb/s",
    "node-6": "node-6 is slow with sound hosts on its own switch",
}


@pytest.mark.lab
def test_each_fault_that_shows_only_in_the_numbers_keeps_its_host_out(tmp_path, ssh_hosts, cluster):
    hosts = ssh_hosts(8, gpus=3, ports=1, switch="leaf-1")
    sound, slow, flipped, intermittent, half_link, half_speed, *_peers = (host.hardware for host in hosts)
    fabric = StandinFabric.create(tmp_path / "fabric", (host.hardware for host in hosts))
    for host in hosts:
        cluster.add_node(host.name, gpus=3)
    inventory = {host.name: host.variables for host in hosts}
    site = Site(tmp_path, inventory, {**cluster.variables, **PIPELINED}, **UNATTENDED, **QUICK)
    del site.variables["gpufleet_test_runs"]
    site.set("node-6", suites={"repair": ["cross_host"]})
    for host in hosts[:6]:
        host.hardware.xid(79)
    slow.set_gpu(1, lasting=True, speed=0.92)
    flipped.set_gpu(1, lasting=True, flipped_bit=True)
    intermittent.set_gpu(1, lasting=True, miscalculates=True, one_run_in=3)
    with half_link.on_boot():
        half_link.set_port(0, rate=200)
    fabric.limit(half_speed.state["name"], 200)

    site.sweep("--forks=8")

    assert [host.boots for host in hosts] == [1] * 6 + [0] * 2
    assert (site.state("node-1"), cluster.closed("node-1"), sound.boots) == ("eligible", False, 1)
    for host, reason in KEPT_OUT.items():
        assert cluster.closed(host)
        assert reason in why_out(site, host)
    assert [event for event in site.store.events("node-2") if "measured once more" in event.summary]


ABORTED_DCGM = """echo '{"DCGM Diagnostic": {"test_categories": [{"category": "Deployment", "tests": ['"""


def test_only_a_complete_pass_under_load_releases_a_host(tmp_path):
    """F16 on node-1 and node-2, F17 on node-3, and tools that are missing on node-4."""
    site = fleet(tmp_path, [""] * 4, **UNATTENDED)
    fails, logs_an_xid, aborts, lacks_tools = site.hardware.values()
    for host in site.hardware.values():
        host.xid(79)
    fails.set_gpu(0, lasting=True, launch_error=True)
    record = f"4,1,60000000,-;NVRM: Xid (PCI:{logs_an_xid.gpu()['pci']}): 79, GPU has fallen off the bus."
    logs_an_xid.add_command("load", f"echo '{record}' >>{logs_an_xid.root}/dev/kmsg")
    site.set("node-2", suites={"repair": ["load"]}, test_commands={"load": ["load"]})
    aborts.add_command("dcgmi", ABORTED_DCGM)
    site.set("node-3", suites={"repair": ["dcgm"]})
    (lacks_tools.folder / "bin/ib_write_bw").unlink()
    site.set("node-4", suites={"repair": ["gpu_burn", "cross_host"]}, consent={})

    site.sweep()

    assert all(site.scheduler.closed(host) for host in site.hosts)
    assert [site.actions(host) for host in site.hosts] == [["quarantine", "reboot"]] * 3 + [["quarantine"]]
    assert "CUDA_ERROR_LAUNCH_FAILED" in why_out(site, "node-1")
    assert site.state("node-2") != "validating"
    assert [fault.xid for fault in site.record("node-2").live_faults] == [79]
    assert site.state("node-3") == "validating"
    assert [each["verdict"] for each in results(site, "node-3") if each["test"] == "dcgm"] == ["error"]
    missing = "gpu_burn for gpu_burn, ib_write_bw for cross_host"
    assert missing in site.holds("node-4")["missing_tools"]
    assert missing in " ".join(site.record("node-4").open_requests[0].brief.values())
