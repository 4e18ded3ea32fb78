"""When in doubt it holds, and tells someone. Neither one doubt nor one vanished host stops the rest for ever."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Task
from tests.decisions.rig import EVERYTHING, Rig


def test_a_fault_that_no_probe_can_confirm_gets_no_further_repair():
    rig = Rig(consent={"gpu_missing": EVERYTHING})
    rig.fault("gpu_missing", cure="reboot")
    rig.sweep()
    rig.machine.broken_probes = {"site"}
    rig.run("4h", "10m")
    assert (rig.repairs(), rig.state(), rig.pages()) == (["reboot"], "validating", ["unknown"])


def test_a_host_that_an_administrator_closed_and_shut_down_is_not_power_cycled():
    rig = Rig(hosts=6, consent={"unreachable": EVERYTHING})
    rig.machine.theirs = rig.machine.dead = True
    rig.run("30m")
    assert (rig.repairs(), rig.requests()) == ([], ["power_cycle"])


def test_a_host_that_the_scheduler_put_to_sleep_is_not_dead():
    rig = Rig(hosts=6)
    rig.machine.dead, rig.machine.scheduler_says = True, {"asleep": True}
    rig.run("30m")
    assert (rig.state(), rig.record().unknown) == ("eligible", {"reach": "the scheduler has powered it down"})


@pytest.mark.parametrize("known_by", ["its label", "its slurmctld, which then crashes"])
def test_a_control_plane_is_never_rebooted_unattended(known_by):
    rig = Rig(consent={"xid_79": EVERYTHING})
    if known_by == "its label":
        rig.machine.scheduler_says = {"control": True}
    else:
        rig.machine.says = {"tenants": {"servers": ["slurmctld"]}}
        rig.run("1m").machine.says = {}
    rig.fault(79)
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["reboot"])


@pytest.mark.parametrize(
    ("fault", "correction"),
    [
        ("gpu_pcie_narrow", {"faults": {"gpu_pcie_narrow": {"severity": "info"}}}),
        (119, {"xids": {119: {"severity": "info"}}}),
    ],
)
def test_correcting_a_finding_in_the_policy_reaches_one_that_is_open(fault, correction):
    rig = Rig(mode="observe")
    rig.fault(fault, cure="never")
    assert rig.run("15m").record().live_faults
    rig.set(mode="approve", **correction)
    assert (rig.run("10m").state(), rig.actions()) == ("eligible", [])


def test_a_fault_goes_with_the_rule_that_found_it():
    rig = Rig(mode="observe", rules={"oops": "boot_id"}, faults={"oops": {"action": "reboot"}})
    assert rig.record().live_faults
    rig.set(rules={}, faults={})
    assert rig.run("15m").state() == "eligible"


def test_hosts_that_left_the_fleet_in_quarantine_do_not_fill_the_cap():
    rig = Rig(hosts=10, mode="approve")
    rig.fault(79, "node-1", "node-2")
    rig.sweep()
    del rig.machines["node-1"], rig.machines["node-2"]
    rig.wait("2d")
    rig.fault(79, "node-3")
    assert rig.run("5m").state("node-3") == "awaiting_approval"


def test_a_cordon_that_fails_pages_once():
    rig = Rig(mode="approve")
    rig.machine.errors = {Task.CORDON: "403"}
    rig.fault(79)
    assert rig.run("1h").pages() == ["block"]
    assert "still open to work: 403" in rig.holds()["block"].reason


def test_a_slow_result_asks_for_a_person_and_does_not_climb_the_ladder():
    rig = Rig(consent={"xid_79": EVERYTHING}, speed_floors={"all": {"gemm_TFLOPS": 600}})
    rig.machine.speeds = [590]
    rig.fault(79, cure="reboot")
    assert (rig.run("4h", "10m").repairs(), rig.pages()) == (["reboot"], ["investigate"])


def test_a_sweep_without_the_policy_changes_neither_the_approvers_nor_an_incident():
    rig = Rig(mode="approve", approvers=dict.fromkeys(("platform", "hardware", "restoration"), "ana"))
    rig.fault(79)
    rig.sweep()
    rig.variables = {name: {} for name in rig.machines}
    rig.set()
    rig.sweep("node-2")
    with pytest.raises(RefusedError, match="does not hold the hardware role"):
        rig.approve(by="sam")
    with pytest.raises(InputError, match="sets no gpufleet_scheduler"):
        rig.sweep()


def test_erasing_data_is_approved_only_by_name():
    rig = Rig(hosts=6, mode="approve", bmc_url="")
    rig.machine.dead = True
    assert rig.run("15m").requests() == ["reprovision"]
    with pytest.raises(InputError, match="erases its data"):
        rig.approve()


def test_an_emergency_does_not_override_a_denial():
    rig = Rig(mode="approve")
    rig.fault(79)
    rig.sweep()
    rig.deny(by="ana")
    with pytest.raises(RefusedError, match="ana denied"):
        rig.order("emergency", "node-1", "nothing")


def test_a_daemon_that_starts_again_is_interrupted_once():
    rig = Rig(consent={"xid_79": EVERYTHING})
    rig.fault(79, cure="reboot")
    stop = rig._move

    def start_daemon():
        rig.process()
        for process in rig.machine.processes.values():
            process["user"] = "root"

    rig._move = lambda machine, move: stop(machine, move) or start_daemon() or ""
    start_daemon()
    assert rig.run("150m", "10m").actions() == ["quarantine", "interrupt", "reboot"]


def test_a_driver_that_is_slow_to_start_does_not_fail_the_repair():
    rig = Rig(consent={"xid_79": ["reboot", "restore"]})
    rig.fault(79, cure="reboot")
    rig.sweep()
    rig.fault("driver_down")
    rig.run("15m")
    rig.mend()
    assert rig.run("2h").actions() == ["quarantine", "reboot", "restore"]


def test_a_hold_that_lasts_tells_someone():
    rig = Rig(consent={"xid_79": EVERYTHING})
    rig.machine.scheduler_says = {"gpus": 1}
    rig.fault(79, cure="reboot")
    assert rig.run("3h", "10m").pages() == ["scheduler"]


def test_work_that_cannot_move_does_not_hold_the_queues_for_ever():
    rig = Rig(mode="approve", low_priority_queues="low", checkpoint_dirs=[])
    rig.job(kind="checkpointable")
    rig.fault(79)
    assert rig.run("30m").admissions_paused
    assert not rig.run("1h").admissions_paused


def test_faults_that_were_observed_over_days_are_no_burst():
    rig = Rig(hosts=50, mode="observe")
    for number in range(1, 5):
        rig.fault(79, f"node-{number}")
        rig.run("12h", "12h")
    rig.set(mode="approve")
    assert rig.run("5m").records.fleet.breaker is None


def test_a_restart_does_not_cancel_the_burn_in_of_a_swapped_gpu():
    rig = Rig(mode="observe")
    rig.machine.parts += 1
    for _ in range(2):
        rig.machine.restart(rig.now)
        rig.run("5m")
    assert [fault.name for fault in rig.record().live_faults] == ["new_hardware"]


def test_a_check_that_condemns_the_whole_fleet_is_one_finding():
    """F9."""
    rig = Rig(hosts=40, mode="approve")
    rig.fault("checkpoint_failed", *rig.machines)
    assert rig.run("15m").pages() == ["shared", "cap"]
    rig.order("dismiss", "fleet:all", "the share really is down")
    assert rig.run("5m").records.fleet.shared == []
