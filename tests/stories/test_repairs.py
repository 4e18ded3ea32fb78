"""Repairs on stand-in hosts, through the sweep and the command."""

import json
import tarfile

from tests.site import UNATTENDED
from tests.stories.evacuation_rig import approve, interrupts, standin_fleet, story


def test_a_gpu_is_reset_only_after_its_stray_process_is_stopped_with_approval(tmp_path):
    consent = {"xid_119": ["reset_gpu", "restore"]}
    site = standin_fleet(tmp_path, mode="automatic", consent=consent, wait_for_idle="0s")
    pid = site.host.start_process("notebook", gpus=[1])
    site.host.xid(119, gpu=1)
    site.sweep()
    assert (site.requests(), site.host.state.get("resets", [])) == (["interrupt"], [])

    approve(site, "node-1", "interrupt")
    site.sweep()
    assert interrupts(site, "node-1")[0].data["jobs"] == [f"process {pid} (notebook)"]
    assert site.host.state["now"]["processes"] == []
    assert json.dumps(site.host.state["resets"]).count("GPU-") == 1
    assert site.host.gpu(1)["uuid"] in json.dumps(site.host.state["resets"])
    assert (site.actions(), site.host.boots) == (["quarantine", "interrupt", "reset_gpu", "restore"], 0)


def test_a_refused_reboot_and_one_that_never_happened_are_failed_attempts_and_are_tried_again(tmp_path):
    site = standin_fleet(tmp_path, hosts=2, **UNATTENDED)
    refuses, ignores = site.hardware.values()
    refuses.refuse_reboots()
    ignores.drop_reboots()
    site.set("node-2", reboot_timeout="1s")
    for host in (refuses, ignores):
        host.xid(79)
    site.sweep("-e", "reboot_wait=0", status=2)
    assert "Failed to talk to init daemon" in site.record().attempts[0].failure
    assert site.state() == "awaiting_approval"

    ignores.drop_reboots(False)
    site.set("node-2", reboot_timeout="20m")
    site.sweep("-e", "reboot_wait=0", status=2)
    assert "never showed that it had restarted" in site.record("node-2").attempts[0].failure
    assert ignores.boots == 1
    assert "still faulty after reboot, reboot" in site.holds()["investigate"]


def test_a_worn_out_gpu_waits_for_service_and_its_replacement_counts_as_new_hardware(tmp_path):
    site = standin_fleet(tmp_path, mode="automatic", consent={"gpu_worn_out": ["service"]})
    worn = site.host.gpu(1)["serial"]
    site.host.set_gpu(1, lasting=True, flags=["remap_failed"])
    site.sweep()
    assert (site.actions(), list(site.holds())) == (["quarantine", "service"], ["service"])

    site.host.swap_gpu(1)
    site.host.boot()
    site.gpufleet("serviced", "node-1", "-m", "new GPU in slot 1")
    site.sweep()
    assert f"has replaced {worn}" in story(site, "node-1")
    assert (site.state(), site.record().faults, site.record().incident.new_hardware) == ("validating", {}, True)


def test_retiring_packs_a_bundle_and_the_replaced_host_is_tested_harder(tmp_path):
    site = standin_fleet(tmp_path, **UNATTENDED, tries=1, bmc_password="bmc-s3cret")
    site.host.xid(79, gpu=1, lasting=True)
    site.sweep()
    reason = "Falls off the bus {{ 6 * 7 }}"

    retired = site.json("retire", "node-1", "-m", reason, "-o", "out")
    assert (site.state(), retired["closed"]) == ("retired", True)
    with tarfile.open(retired["bundle"]) as archive:
        files = {entry.name.partition("/")[2]: archive.extractfile(entry).read() for entry in archive}
    summary, gpu = files["summary.txt"].decode(), site.host.gpu(1)
    machine, driver = site.host.state["now"]["machine"], site.host.state["now"]["nvml"]["driver"]
    for fact in (reason, gpu["serial"], gpu["uuid"], machine["serial"], driver, "Xid 79", "reboot for", "failed"):
        assert fact in summary
    assert len([name for name in files if name.endswith("kernel.log.gz")]) == 2
    assert json.loads(files["evidence.json"])["faults"]
    assert not any(b"s3cret" in content for content in files.values())

    for index in range(2):
        site.host.swap_gpu(index)
    site.host.boot()
    site.gpufleet("serviced", "node-1")
    site.sweep("--limit", "node-1")
    [tested] = [event for event in site.store.events("node-1", ["tests"]) if event.data["passed"]]
    assert "peer_to_peer" in tested.summary
    assert site.actions() == ["quarantine", "reboot", "rma", "restore"]


def test_retire_takes_one_host_and_closes_its_node_in_the_same_run(tmp_path):
    site = standin_fleet(tmp_path, mode="observe")
    assert "no host named 'all'" in site.gpufleet("retire", "all", "-m", "why", status=2).stderr
    assert "gpufleet_mode is observe" in site.gpufleet("retire", "node-1", "-m", "why", status=3).stderr

    site.set(mode="approve")
    site.scheduler.submit("sums", "node-1", 2, "batch")
    site.sweep()
    assert "Still running there" in site.gpufleet("retire", "node-1", "-m", "recall").stdout
    assert (site.state(), site.record().closed) == ("retired", True)


def test_a_sliced_job_has_a_checkpoint_read_by_a_host_of_its_own_inventory(tmp_path):
    site = standin_fleet(tmp_path, hosts=3)
    site.scheduler.submit("train", "node-1", 2, "checkpointable", checkpoint=str(site.checkpoints))
    site.sweep()
    del site.hosts["node-2"]
    site.set()
    site.host.xid(79)
    site.sweep()
    assert site.scheduler.where("train") != "node-1"
    assert [event.data["peer"] for event in site.store.events("node-1", ["move"])] == ["", "node-3", ""]
