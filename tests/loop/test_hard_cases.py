"""The repair loop's hard cases, through the real playbook on stand-in hosts."""

import json
import sys

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from tests.site import ROOT, UNATTENDED, Site

JOURNALCTL = "tests/kernel_log/journalctl.py"


def test_the_xid_that_caused_a_reboot_is_still_in_the_journal_and_opens_no_second_incident(site):
    """Hard case 1."""
    old_boot = site.host.boot_id.replace("-", "")
    site.host.xid(79)
    line = (site.host.root / "dev/kmsg").read_text().splitlines()[-1]
    usec, message = line.split(",")[2], line.partition(";")[2]
    entry = {"_BOOT_ID": old_boot, "_TRANSPORT": "kernel", "SYSLOG_FACILITY": "0", "MESSAGE": message, "__CURSOR": "1"}
    times = {"_SOURCE_MONOTONIC_TIMESTAMP": usec, "__MONOTONIC_TIMESTAMP": usec}
    # The driver logged it once more as the host went down, after the last sweep.
    later = {name: str(int(usec) + 60_000_000) for name in times}
    journal = site.folder / "journal"
    journal.write_text(f"{json.dumps({**entry, **times})}\n{json.dumps({**entry, **later, '__CURSOR': '2'})}\n")
    site.host.add_command("journalctl", f'JOURNAL={journal} exec {sys.executable} {ROOT / JOURNALCTL} "$@"')

    site.sweep()
    site.sweep()

    assert (site.state(), site.record().incidents, site.host.boots) == ("eligible", 1, 1)
    assert [event.summary[:31] for event in site.store.events("node-1", ["evidence"])] == [
        "From before the restart: Xid 79"
    ]


def test_a_hung_driver_and_a_hung_mount_are_evidence_and_cost_nothing_else(tmp_path):
    """Hard case 8. The stand-ins hang for ever, so a sweep that ends has kept its deadline."""
    site = Site.standin(tmp_path, probe_deadline="5s", checkpoint_dirs="/mnt/checkpoints")
    for host in site.hardware.values():
        host.mount("/mnt/checkpoints")
    site.host.hang_nvml()
    site.hardware["node-2"].hang_mount()
    site.hardware["node-2"].xid(79)

    found = {host["host"]: {fault["fault"] for fault in host["faults"]} for host in site.json("sweep")["hosts"]}

    assert found == {"node-1": {"nvml_hang"}, "node-2": {"checkpoint_hung", "gpu_off_bus"}}


@pytest.fixture
def about_to_reboot(site):
    """The stored plan says reboot, with consent and with the logs saved."""
    site.host.xid(79)
    decide = {"gpufleet.repair.plan": {}, "run_once": True}
    tasks = [decide, {"gpufleet.repair.cordon": {}}, {"gpufleet.repair.save_logs": {}}]
    site.play(roles=["gpufleet.repair.collect"], tasks=tasks)
    assert "reboot" in [step.task for step in site.record().steps]
    return site


def reboot_role(site, *arguments, **options):
    return site.play(*arguments, roles=["gpufleet.repair.reboot"], **options).stdout


def test_the_gate_looks_again_just_before_the_reboot(about_to_reboot):
    """Hard case 11, and a role used alone."""
    site = about_to_reboot
    site.scheduler.at_survey(1, "stop_answering")
    assert "The scheduler's view is unknown" in reboot_role(site, "-v")
    site.scheduler.resume()

    replan = {"pre_tasks": [{"gpufleet.repair.plan": {}}]}
    site.scheduler.at_survey(2, "submit", "late", node="node-1")
    assert "No reboot: Waits for job late to end" in reboot_role(site, "-v", **replan)
    site.scheduler.finish("late")

    pid = site.host.start_process("stray")
    assert f"No reboot: Waits for process {pid} (stray) to end" in reboot_role(site, "-v", **replan)
    assert site.host.boots == 0


def test_no_way_of_running_it_gets_past_a_gate(about_to_reboot):
    """Hard case 14. The stored plan says reboot, and the policy of each run does not allow it."""
    site = about_to_reboot
    before = site.folder.joinpath("store/store.db").read_bytes()
    site.sweep("--check")
    site.play("--check", tasks=[{"gpufleet.repair.reboot": {}, "check_mode": False}])
    assert site.folder.joinpath("store/store.db").read_bytes() == before

    assert "gpufleet_automatic is false" in reboot_role(site, "-v", "-e", "gpufleet_automatic=false")
    site.set(mode="approve")
    site.sweep("--start-at-task", "Reboot", "-e", "gpufleet_automatic=true")
    site.sweep("--limit", "node-1")
    roles = [
        {"role": f"gpufleet.repair.{name}", "tags": name} for name in ("approval", "reboot", "validate", "restore")
    ]
    site.play("--skip-tags", "approval", pre_tasks=[{"gpufleet.repair.plan": {}}], roles=roles)
    # The module that runs on the host cannot be called past its action plugin.
    past = {"root": str(site.host.root), "boot_id": site.host.boot_id, "command": ["shutdown"]}
    assert "Unsupported parameters" in site.play(tasks=[{"gpufleet.repair.reboot": past}], status=2).stdout

    assert (site.state(), site.requests(), site.host.boots) == ("awaiting_approval", ["reboot"], 0)
    assert site.scheduler.closed("node-1")


def test_check_mode_says_what_it_would_do_and_creates_no_store(site):
    site.host.xid(79)
    assert "node-1 is quarantined" in site.sweep("--check").stdout
    assert not (site.folder / "store").exists()
    assert (site.scheduler.journal, site.host.boots) == ([], 0)


def test_a_host_that_comes_back_with_seven_gpus_is_not_restored(site):
    """Hard case 15."""
    site.host.xid(79)
    with site.host.on_boot():
        site.host.remove_gpu(7)
    site.sweep()
    site.sweep()
    assert (site.state(), site.host.boots, site.actions()) == ("awaiting_approval", 1, ["quarantine", "reboot"])
    assert [fault.name for fault in site.record().live_faults] == ["gpu_missing"]
    assert site.scheduler.closed("node-1")


@pytest.mark.lab
def test_a_host_that_never_comes_back_does_not_block_its_pool_for_ever(tmp_path, ssh_hosts):
    """Hard case 15."""
    lost, waiting = ssh_hosts(2)
    hosts = {host.name: {**host.variables, "ansible_ssh_timeout": 3} for host in (lost, waiting)}
    site = Site(tmp_path, hosts, **UNATTENDED, pool="training", max_repairs=2, reboot_timeout="1h")
    lost.stay_down_after_reboot()
    lost.hardware.xid(79)
    site.sweep("-l", "node-1", "-e", "reboot_wait=0")
    waiting.hardware.xid(79)
    site.sweep("-l", "node-2")
    assert "Pool training allows 1 repair at once, and node-1 goes first" in site.holds("node-2")["slot"]

    def an_hour_passes(records, now):
        records.hosts["node-1"].attempts[-1].deadline -= 3600
        return Plan(records=records)

    Store(site.variables["gpufleet_store"]).change(an_hour_passes)
    site.sweep()
    assert (site.state(), site.actions()) == ("awaiting_approval", ["quarantine", "reboot"])
    assert site.record().attempts[-1].failure
    assert (site.state("node-2"), waiting.boots) == ("eligible", 1)


def test_text_from_hosts_and_jobs_stays_text(site):
    """Hard case 20."""
    proof = site.folder / "ran"
    hostile = f"{{{{ lookup('pipe', 'touch {proof}') }}}} $(touch {proof}) [bold]x[/red] \x1b[2J"
    site.scheduler.submit(hostile, "node-1", owner=hostile)
    site.host.start_process("{{ 6 * 7 }}")
    site.host.xid(79, text=hostile)
    site.set(mode="approve", wait_for_idle="0s")

    assert "{{ lookup('pipe'" in site.sweep().stdout
    for said in (site.gpufleet("explain", "node-1").stdout, site.gpufleet("status").stdout):
        assert "[bold]x[/red]" in said
        assert "({{ 6 * 7 }})" in said
        assert "\x1b" not in said
    assert not proof.exists()


def test_a_node_that_cannot_be_closed_does_not_end_the_sweep_for_a_host_that_asks(tmp_path):
    site = Site.standin(tmp_path, mode="approve")
    site.hardware["node-2"].xid(79)
    site.sweep("--limit", "node-2")
    refuse_blocks = 'q=$(cat); case "$q $*" in *block*) exit 1;; esac; printf %s "$q" | "$@"'
    site.set(scheduler_command=["sh", "-c", refuse_blocks, "sh", *site.scheduler.command])
    site.host.xid(79)
    said = site.sweep()
    assert "node-1 could not be cordoned" in said.stderr
    assert "gpufleet approve node-2 reboot" in said.stdout.partition("Show the requests")[2]
