"""Evidence that is indirect: from a boot that has ended, from long ago, from a warning, or from the BMC."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import fit_for
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import BmcReading, Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.fabric import why_not_free
from tests.decisions.rig import EVERYTHING, ONE, Rig

ANYTHING = dict.fromkeys(("xid_79", "xid_48", "xid_54", "bmc_critical", "unreachable"), EVERYTHING)


def crashed(xid=79, cure="reboot", ago="2m", **policy):
    """It logs the Xid and restarts, both between two sweeps."""
    rig = Rig(**{"consent": ANYTHING, **policy})
    rig.wait("1m")
    rig.fault(xid, cure=cure)
    rig.machine.restart(rig.now, journal=True)
    if cure == "reboot":
        rig.mend()
    rig.wait(ago)
    return rig


def test_a_crash_that_beats_the_sweep_gets_tests_and_saved_logs_and_no_second_reboot():
    rig = crashed()
    assert rig.run("5m").machine.closed
    assert (rig.run("1h").actions(), len(rig.logged("logs"))) == (["quarantine", "restore"], 1)
    assert "execution, memory, gemm" in rig.logged("tests")[0].summary


def test_work_that_landed_after_a_crash_runs_to_its_end():
    rig = crashed(wait_for_idle="10m")
    rig.job()
    assert (rig.run("5h", "1h").actions(), list(rig.holds())) == (["quarantine"], ["work"])


@pytest.mark.parametrize(("xid", "repair"), [(79, "reboot"), (54, "service")])
def test_a_fault_that_the_crash_did_not_cure_is_repaired(xid, repair):
    assert crashed(xid, cure="never").run("10m").repairs() == [repair]


def test_a_crash_of_long_ago_only_makes_a_host_suspect_and_tests_it():
    rig = crashed(ago="61m")
    assert (rig.run("5m").state(), len(rig.logged("tests"))) == ("suspect", 1)
    assert (rig.run("1h").state(), rig.actions()) == ("eligible", [])


def test_the_end_of_the_boot_that_a_repair_ended_is_no_news_however_late_it_is_read():
    rig = Rig(consent=ANYTHING, observation="0")
    rig.fault(79)
    line = rig.look(ONE).collection.facts["probes"]["kernel_log"]["events"][0]
    assert rig.run("10m").state() == "eligible"
    rig.machine.says = {"kernel_log": {"events": [{**line, "age": 600}]}}
    rig.plan()
    assert (rig.state(), rig.record().live_faults) == ("suspect", [])


@pytest.mark.parametrize("swept", ["6h", "3d"], ids=["all along", "not since"])
@pytest.mark.parametrize(("cure", "actions"), [("by itself", []), ("never", ["quarantine", "reset_gpu"])])
def test_an_xid_that_was_only_observed_days_ago_must_show_again(swept, cure, actions):
    rig = Rig(consent=ANYTHING, mode="observe")
    rig.fault(48, cure="never")
    rig.sweep()
    if cure != "never":
        rig.mend()
    if swept == "6h":
        rig.run("18h", "6h")
    rig.wait(swept)
    rig.set(mode="automatic")
    assert rig.run("5m").actions() == actions


def test_an_xid_that_the_cap_keeps_waiting_never_goes_stale():
    rig = Rig(max_quarantined=0)
    rig.fault(48)
    assert rig.run("3d", "12h").requests() == ["quarantine"]


def test_a_fault_that_came_and_went_under_a_lasting_warning_does_not_hide_the_next_from_the_breaker():
    rig = Rig(mode="observe")
    rig.fault("disk_full")
    rig.fault(79)
    rig.run("5m").machine.restart(rig.now)
    rig.run("1h").fault(48)
    assert list(rig.run("1m").records.fleet.onsets) == [ONE]
    assert [fault.xid for fault in rig.record().incident.causes.values()] == [48]


@pytest.mark.parametrize(("broken", "state"), [(False, "suspect"), (True, "awaiting_approval")])
def test_a_suspect_gpu_is_tested_once_when_it_is_idle(broken, state):
    rig = Rig(mode="approve")
    rig.fault("gpu_corrected_errors")
    if broken:
        rig.fault("tests")
    rig.job()
    assert rig.run("1h", "30m").logged("tests") == []
    rig.machine.jobs.clear()
    assert (rig.run("1h", "30m").state(), len(rig.logged("tests"))) == (state, 1)


def test_a_job_that_lands_during_the_test_voids_it_until_the_host_is_idle_again():
    rig = Rig()
    rig.fault("gpu_corrected_errors")
    rig.fault("tests")
    rig.plan()
    spoilt = rig.act(rig.claim(ONE, "validate"))
    rig.job()
    rig.report(ONE, spoilt)
    rig.machine.defects.pop()
    rig.machine.jobs.clear()
    assert (rig.run("10m").actions(), [event.data["passed"] for event in rig.logged("tests")]) == ([], [True])


def test_a_test_that_was_left_out_says_why_once():
    rig = Rig()
    rig.fault("gpu_corrected_errors")
    rig.machine.errors["validate"] = "The compute mode is not Default"
    (said,) = rig.run("20m").logged("evidence")
    assert ("not tested. execution: The compute mode" in said.summary, rig.logged("tests")) == (True, [])


@pytest.mark.parametrize("why", ["observe", "switched off", "paused", "closed", "process", "blind", "not a GPU"])
def test_a_suspect_is_not_tested(why):
    rig = Rig(mode="observe" if why == "observe" else "approve", test_suspects=why != "switched off")
    rig.machine.theirs, rig.machine.broken_probes = why == "closed", {"tenants"} if why == "blind" else set()
    if why == "paused":
        rig.order("pause", "an outage")
    if why == "process":
        rig.process()
    rig.fault("disk_full" if why == "not a GPU" else "gpu_corrected_errors")
    assert (rig.run("5m").state(), rig.logged("tests")) == ("suspect", [])


def with_bmcs(rig, duration, **said):
    """Sweeps that end by reading the BMCs that are due. Returns how often node-1's and node-2's were read."""
    read = []
    for _ in range(duration // 5):
        rig.sweep()
        read += (due := rig.plan().bmc_due)
        sound = {"power": "On", "health": "OK"}
        readings = {host: BmcReading(rig.now, **(sound | said if host == ONE else sound)) for host in due}
        rig.decide({host: Evidence(None, rig.look(host).node, bmc=one) for host, one in readings.items()})
        rig.wait("5m")
    return read.count(ONE), read.count("node-2")


def test_a_bmc_is_read_hourly_and_at_each_sweep_while_its_host_is_suspect():
    rig = Rig(consent=ANYTHING)
    assert with_bmcs(rig, 120, health="Critical") == (24, 2)
    assert (rig.state(), rig.actions(), "batch" in fit_for(rig.record())) == ("suspect", [], True)
    with_bmcs(rig, 20)
    assert rig.state() == "eligible"


@pytest.mark.parametrize("said", [{"error": "it refused the password"}, {"health": "unknown"}])
def test_a_bmc_that_cannot_tell_is_unknown_is_not_pressed_and_stops_no_test(said):
    rig = Rig()
    rig.fault("disk_full")
    assert with_bmcs(rig, 65, **said) == (2, 2)
    assert (list(rig.run("1m").record().unknown), why_not_free(rig.record())) == (["bmc"], "")


@pytest.mark.parametrize("said", [{"health": "Warning"}, {"error": "it hangs"}])
def test_what_a_bmc_said_goes_once_it_is_no_longer_read(said):
    rig = Rig()
    with_bmcs(rig, 5, **said)
    rig.set(bmc_interval="0s")
    assert with_bmcs(rig, 20) == (0, 0)
    assert (rig.state(), rig.record().unknown) == ("eligible", {})


def test_a_site_can_have_a_bmcs_verdict_repaired():
    rig = Rig(consent=ANYTHING, faults={"bmc_critical": {"action": "reboot"}})
    with_bmcs(rig, 10, health="Critical")
    with_bmcs(rig, 60)
    assert rig.actions() == ["quarantine", "reboot", "restore"]


def test_the_bmc_of_a_silent_host_says_that_it_is_off():
    rig = Rig()
    rig.machine.dead = True
    with_bmcs(rig, 10, power="Off", health="unknown")
    assert [fault.name for fault in rig.record().faults.values()] == ["unreachable", "powered_off"]


def test_an_xid_from_before_an_administrators_reboot_is_no_licence_to_power_their_host_on():
    rig = Rig(consent={"unreachable": "power_cycle", "xid_119": "power_cycle"})
    rig.machine.theirs = True
    rig.run("10m").fault(119)
    rig.machine.restart(rig.now + 60, journal=True)
    rig.mend()
    rig.wait("5m")
    rig.sweep()
    rig.machine.dead = True
    assert (rig.run("30m").repairs(), rig.requests()) == ([], ["power_cycle"])


def test_a_warning_from_every_bmc_still_leaves_peers_to_test_with():
    rig = Rig(hosts=4, consent={"xid_79": ["reboot", "restore"]}, suites={"repair": ["cross_host"]})
    warning = BmcReading(rig.now, "On", "Warning")
    rig.decide({host: Evidence(node=rig.look(host).node, bmc=warning) for host in rig.machines})
    rig.fault(79)
    assert rig.run("2h").actions()[-1] == "restore"


def test_a_gpu_whose_xid_came_before_a_restart_is_not_left_in_service_beside_an_excluded_one():
    rig = Rig(mode="approve", device_command="hook")
    rig.fault(119, gpu=0)
    rig.machine.restart(rig.now + 60, journal=True)
    rig.wait("5m")
    rig.fault(119, gpu=1)
    assert rig.run("10m").machine.closed
