"""From a finished repair back to service."""

import os

import pytest

from ansible_collections.gpufleet.repair.plugins.module_utils.preflight import state
from ansible_collections.gpufleet.repair.plugins.module_utils.probes import detectors
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import measure
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scorecard import scorecard
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Report, Result, Task, Verdict
from tests.decisions.rig import EVERYTHING, ONE, Rig

ANYTHING = dict.fromkeys(("xid_79", "xid_48", "gpu_missing", "new_hardware"), EVERYTHING)
BACK = ["quarantine", "reboot", "restore"]


def faulty(fault=79, **policy):
    rig = Rig(**{"consent": ANYTHING, "reprovision_tasks": "", "migrate_tasks": "", **policy})
    rig.fault(fault)
    return rig


def test_a_host_is_tested_and_watched_while_it_is_closed():
    rig = faulty().run("30m")
    assert (rig.state(), rig.machine.closed) == ("validating", True)
    assert (rig.run("5m").minutes("restore"), rig.machine.closed) == ([35], False)


@pytest.mark.parametrize(
    ("truth", "hold"),
    [
        ({"errors": {"validate": "the test crashed"}}, "untested"),
        ({"broken_probes": {"kernel_log"}}, "unknown"),
        ({"scheduler_says": {"gpus": 1}}, "scheduler"),
        ({"scheduler_says": {"ready": False}}, "scheduler"),
    ],
)
def test_what_is_not_proved_does_not_pass(truth, hold):
    rig = faulty()
    rig.sweep()
    vars(rig.machine).update(truth)
    assert (rig.run("5h").actions(), list(rig.holds())) == (BACK[:2], [hold])


def test_a_host_that_cannot_be_seen_at_sign_off_is_not_restored():
    rig = faulty(consent={"xid_79": "reboot"}).run("1h")
    rig.approve("restore")
    rig.machine.refuses = True
    assert (rig.run("1h").actions(), list(rig.holds())) == (BACK[:2], ["unknown"])


def test_a_result_from_before_the_repair_proves_nothing():
    rig = faulty()
    rig.sweep()
    rig.wait("5m")
    late = rig.act(rig.plan().steps[0])
    rig.fault(79)
    rig.machine.errors["validate"] = "the test crashed"
    rig.run("1h").report(ONE, late)
    assert rig.run("2h").actions() == ["quarantine", "reboot", "reboot"]


def test_a_restart_voids_a_validation_and_a_second_fails_it():
    rig = faulty().run("30m")
    rig.machine.restart(rig.now)
    assert rig.run("25m").state() == "validating"
    rig.machine.restart(rig.now)
    assert rig.run("5m").repairs() == ["reboot", "reboot"]


def test_a_recurrence_earns_a_longer_watch_and_stronger_tests():
    rig = faulty().run("2h")
    rig.fault(79)
    first, second = (event.summary for event in rig.run("2h").logged("tests"))
    assert (rig.minutes("restore"), "peer_to_peer" in first, "peer_to_peer" in second) == ([35, 170], False, True)


WATCHED = {
    "a first Xid 79": ([79], "30m."),
    "with the symptoms of its lost GPU": ([79, "gpu_missing", "nvlink_down", "driver_mismatch"], "30m."),
    "memory errors": ([48], "45m, since its fault can corrupt data."),
    "a cable": (["rdma_link_down"], "45m, since its fault is physical and no part was changed."),
    "a GPU and an adapter": ([79, "nic_fatal"], "45m, since it had independent faults."),
    "reasons add up": (["machine_check"], "1h, since its fault can corrupt data, and its fault is physical"),
}


@pytest.mark.parametrize(("faults", "watched"), WATCHED.values(), ids=list(WATCHED))
def test_a_graver_fault_earns_a_longer_watch(faults, watched):
    rig = Rig(1, mode="approve")
    for fault in faults:
        rig.fault(fault)
    rig.run("10m").approve()
    assert f"is watched for {watched}" in rig.run("10m").holds()["observation"].reason


@pytest.mark.parametrize("then", ["stays clear", "comes back"])
def test_an_intermittent_fault_earns_a_longer_watch(then):
    rig = faulty("gpu_missing", hosts=1, mode="approve").run("5m")
    rig.mend()
    if then == "comes back":
        rig.run("1m").fault("gpu_missing")
        rig.run("1m").approve("reboot")
    assert "45m, since its fault was intermittent." in rig.run("40m").holds()["observation"].reason


def test_the_watch_is_at_most_four_times_as_long():
    rig = faulty(48, hosts=1)
    rig.record().quarantines = (rig.now,) * 9
    assert "watched for 2h," in rig.run("10m").holds()["observation"].reason


@pytest.mark.parametrize(
    ("others", "measured", "passes"),
    [
        (700, [670], True),
        (700, [660], False),
        (700, [660, 670], True),
        (700, [660, 660, 700], False),
        (400, [400], False),
        (None, [400], False),
        (None, [600], True),
    ],
    ids=[
        "at 95% of the median",
        "under it",
        "a miss that does not stand",
        "measured only once more",
        "the whole fleet is slow",
        "no median, and slow",
        "no median, and sound",
    ],
)
def test_speeds(others, measured, passes):
    rig = faulty(hosts=5 if others else 2)
    for record in rig.records.hosts.values() if others else ():
        record.speeds = {"gemm_TFLOPS": others}
    rig.machine.speeds = measured
    assert [event.data["passed"] for event in rig.run("20m").logged("tests")] == [passes]
    assert rig.state() == ("validating" if passes else "awaiting_approval")


@pytest.mark.parametrize("when", ["in service", "on probation"])
def test_a_swapped_gpu_gets_burn_in(when):
    rig = faulty(probation="1d" if when == "on probation" else "0").run("1h")
    rig.machine.parts += 1
    rig.machine.restart(rig.now)
    assert (rig.run("3h").state(), list(rig.holds())) == ("validating", ["burn_in"])
    assert (rig.run("3h").actions().count("restore"), rig.repairs()) == (2, ["reboot"])


def test_two_failed_burn_ins_need_a_persons_acceptance():
    rig = Rig(consent=ANYTHING, burn_in="10m")
    rig.order("burn_in", ONE, "new racks", 600)
    rig.fault("tests", cure="never")
    for _ in range(2):
        rig.run("50m").approve("reboot")
    rig.mend()
    assert "failed burn-in twice" in rig.run("3h").holds()["approval"].reason


def test_a_failed_canary_keeps_the_host_out_for_a_person():
    rig = faulty(canary_command="train").run("10m")
    rig.fault("tests")
    assert (rig.run("1h").actions(), rig.pages()) == (BACK[:2], ["investigate"])


def test_probation_admits_only_low_priority_work_until_it_ends():
    rig = faulty(probation="2h").run("2h")
    assert (rig.state(), rig.machine.closed, rig.machine.restricted) == ("restored", False, True)
    assert (rig.run("1h").state(), rig.machine.restricted) == ("eligible", False)


def test_one_gpu_is_excluded_until_the_repair_is_allowed():
    rig = faulty(48, device_command="devices", consent={"xid_48": "restore"}).run("5h")
    assert (rig.machine.closed, rig.machine.excluded) == (False, {rig.machine.uuids()[0]})
    assert measure(rig.records.hosts.values()).healthy_gpus == 5
    rig.approve("reset_gpu")
    assert rig.run("5m").machine.closed
    assert (rig.run("1h").state(), rig.machine.excluded) == ("eligible", set())
    assert scorecard(rig.events, rig.now, 2)["unavailable_gpu_hours"] == 1 * 5 + 2 * 0.75


@pytest.mark.parametrize(("fault", "errors"), [("nic_fatal", {}), (48, {"exclude": "exit status 1"})])
def test_the_whole_host_closes_when_one_gpu_is_not_enough(fault, errors):
    rig = faulty(fault, device_command="devices", consent={})
    rig.machine.errors = errors
    assert rig.run("5m").machine.closed


def test_a_release_ends_the_incident_and_a_fault_that_remains_opens_the_next():
    rig = faulty("gpu_missing", consent={}).run("5m")
    rig.order("release", ONE, "it looks fine")
    assert (rig.run("5m").state(), rig.machine.closed) == ("awaiting_approval", True)
    rig.mend()
    rig.order("release", ONE, "now it is fine")
    assert (rig.run("5m").state(), rig.machine.closed) == ("eligible", False)


@pytest.mark.parametrize(("restarted_by", "burn_ins"), [("a person", 1), ("gpufleet", 0)])
def test_a_gpu_that_was_lost_before_the_first_sweep_may_have_been_swapped(restarted_by, burn_ins):
    rig = Rig(first_sweep=False, expected_gpus=2)
    rig.machine.says = {"gpu": {"gpus": rig.look(ONE).collection.facts["probes"]["gpu"]["gpus"][:1]}}
    assert rig.run("5m").requests() == ["reboot"]
    if restarted_by == "gpufleet":
        rig.approve()
        rig.sweep()
    else:
        rig.machine.restart(rig.now)
    rig.machine.says = {}
    assert (rig.run("20m").state(), len(rig.logged("burn_in"))) == ("validating", burn_ins)


def test_a_release_forgives_a_pre_flights_miss_and_not_the_next_one(tmp_path):
    def miss():
        state.report(tmp_path, "host", "", [state.Miss("A port is down.")])
        os.utime(next((tmp_path / detectors.FOLDER).iterdir()), (rig.now, rig.now))
        rig.machine.says = {"site": detectors.collect(tmp_path)}

    rig = Rig(mode="approve")
    miss()
    rig.run("5m").order("release", ONE, "the cable is back in")
    assert (rig.run("1h", "30m").state(), rig.record().incidents) == ("eligible", 1)
    miss()
    assert rig.run("5m").state() == "awaiting_approval"


def preflight(rig, *results):
    rig.report(ONE, [Report(Task.PREFLIGHT, rig.now, results=(Result("execution", Verdict.PASS), *results))])


def test_a_gpu_that_was_pulled_for_its_speed_takes_that_to_its_next_host():
    rig = Rig(consent={"new_hardware": "restore"}, burn_in="10m")
    gpus = rig.look(ONE).collection.facts["probes"]["gpu"]["gpus"]
    preflight(rig, Result("gemm", Verdict.PASS, device=gpus[1]["pci"], metrics={"gemm_TFLOPS": 300}))
    assert rig.logged("tests")[0].data["hardware"] == {gpus[1]["pci"]: [gpus[1]["serial"], gpus[1]["uuid"]]}
    rig.machine.parts += 1
    rig.machines["node-2"].says = {"gpu": {"gpus": gpus}}
    reason = rig.run("2h", "10m").holds("node-2")["approval"].reason
    assert f"GPU {gpus[1]['serial']} had failed the test gemm in node-1" in reason


@pytest.mark.parametrize(("machines", "passes"), [(0, False), (1, True)], ids=["the same machine", "another"])
def test_earlier_speeds_are_a_mark_only_for_the_machine_that_showed_them(machines, passes):
    rig = Rig()
    for speed in (900, 700):
        preflight(rig, Result("gemm", Verdict.PASS, metrics={"gemm_TFLOPS": speed}))
        rig.machine.parts = machines
    assert rig.logged("tests")[-1].data["passed"] is passes


@pytest.mark.parametrize("its_old_host", ["is back in service", "is still down"])
def test_a_faulty_gpu_that_turns_up_in_another_host_needs_a_persons_acceptance(its_old_host):
    rig = faulty(consent={"xid_79": "restore", "new_hardware": "restore"}, burn_in="10m").run("5m")
    gpus = rig.look(ONE).collection.facts["probes"]["gpu"]["gpus"]
    rig.mend()
    if its_old_host == "is still down":
        rig.machine.dead = True
    else:
        rig.machine.parts += 1
        rig.machine.restart(rig.now)
        assert rig.run("1h").state() == "eligible"
    rig.machines["node-2"].says = {"gpu": {"gpus": gpus}}
    reason = rig.run("2h", "10m").holds("node-2")["approval"].reason
    assert f"GPU {gpus[0]['serial']} had Xid 79 on 0000:18:00 in node-1" in reason
    rig.approve("restore", "node-2")
    assert (rig.run("5m").state("node-2"), rig.records.fleet.pulled) == ("eligible", {})


def test_a_tool_that_someone_installs_is_no_longer_called_missing():
    rig, lacking = Rig(mode="approve"), {"detail": "dcgmi for dcgm"}
    rig._check_tools = lambda *_: lacking
    rig.fault(79)
    assert "missing_tools" in rig.run("1h").holds()
    lacking.clear()
    assert ("missing_tools" in rig.run("15m").holds(), rig.pages()) == (False, ["missing_tools"])
