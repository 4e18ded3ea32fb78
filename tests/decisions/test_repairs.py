"""The ladder, and what must hold just before a repair."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import TRANSITIONS, State
from tests.decisions.rig import EVERYTHING, ONE, Rig

ANYTHING = dict.fromkeys(("xid_79", "xid_48", "rdma_link_down", "nic_fatal", "gpu_thermal", "gpu_missing"), EVERYTHING)
RESET, REBOOT, WIPE, MOVE = "reset_gpu", "reboot", "reprovision", "migrate"

LADDERS = {
    "a reset comes first where it fits": (48, {}, [RESET, RESET, REBOOT, REBOOT, WIPE, WIPE, MOVE, MOVE]),
    "a lost GPU starts at reboot": (79, {}, [REBOOT, REBOOT, WIPE, WIPE, MOVE, MOVE]),
    "a cable is never reprovisioned": ("rdma_link_down", {}, [REBOOT, REBOOT, MOVE, MOVE]),
    "no way to reset or reinstall": (48, {"gpu_reset": False, "reprovision_tasks": ""}, [REBOOT, REBOOT, MOVE, MOVE]),
    "no providers": (79, {"reprovision_tasks": "", "migrate_tasks": ""}, [REBOOT, REBOOT]),
    "one try each": (79, {"tries": 1}, [REBOOT, WIPE, MOVE]),
}


def unattended(fault=79, cure="reset_gpu", **policy):
    rig = Rig(**{"consent": ANYTHING, "burn_in": "10m", **policy})
    rig.fault(fault, cure=cure)
    return rig


def at_the_gate(rig, task="reboot"):
    """Take every step before that one."""
    while (step := rig.plan().steps[0]).task != task:
        rig.report(ONE, rig.act(rig.claim(ONE, step.task)))
    return rig


@pytest.mark.parametrize(("fault", "policy", "repairs"), LADDERS.values(), ids=list(LADDERS))
def test_a_fault_that_nothing_cures_climbs_the_ladder_and_stops(fault, policy, repairs):
    rig = unattended(fault, "never", **policy).run("9h").run("30d", every="1d")
    assert (rig.repairs(), rig.pages(), rig.machine.closed) == (repairs, ["investigate"], True)


@pytest.mark.parametrize(
    ("apart", "repairs"), [("1d", [REBOOT, REBOOT, WIPE, WIPE]), ("4d", [REBOOT, REBOOT, REBOOT, REBOOT])]
)
def test_tries_count_across_incidents_for_seven_days(apart, repairs):
    rig = Rig(consent=ANYTHING)
    for _ in repairs:
        rig.fault(79)
        assert rig.run("3h").state() == "eligible"
        rig.wait(apart)
    assert rig.repairs() == repairs


def test_a_fault_that_returns_after_every_restoration_does_not_earn_migrations_for_ever():
    rig = Rig(1, consent=ANYTHING, burn_in="0", observation="0")
    for _ in range(16):
        rig.fault(79)
        rig.run("4h", every="1h")
    assert (rig.repairs().count(MOVE), rig.pages()) == (2, ["investigate"])


def test_a_new_fault_during_cooldown_quarantines_at_once_and_its_repair_waits():
    rig = unattended(observation="0").run("10m")
    assert rig.state() == "eligible"
    rig.fault(79)
    rig.run("1h", every="1m")
    assert (rig.minutes("quarantine"), rig.minutes("reboot")) == ([0, 10], [0, 35])


@pytest.mark.parametrize(("cure", "then"), [("never", MOVE), ("by itself", "restore")])
def test_a_migration_needs_critical_evidence_under_an_hour_old(cure, then):
    rig = unattended(cure="never", reprovision_tasks="", consent={"xid_79": [REBOOT, "restore"]}).run("5h")
    if cure != "never":
        rig.mend()
    rig.approve(MOVE)
    assert [step.task for step in rig.plan().steps] == ["validate"]
    assert rig.run("1h").actions() == ["quarantine", REBOOT, REBOOT, then]


def test_a_fault_for_people_is_handed_over_and_then_burnt_in():
    rig = unattended("gpu_thermal", "service").run("2d", every="1h")
    assert (rig.repairs(), rig.holds()["service"].waits_for) == (["service"], "hardware")
    rig.mend()
    rig.order("serviced", ONE, "new fan")
    assert (rig.run("2h").state(), len(rig.logged("burn_in"))) == ("eligible", 1)


def test_a_fault_that_outlasts_the_work_on_its_hardware_is_handed_over_again():
    rig = unattended("gpu_thermal", "never", hosts=1)
    for _ in range(2):
        rig.run("90m", every="15m").order("serviced", ONE, "a new fan")
    assert rig.run("1h", every="15m").pages() == ["service", "service", "investigate"]
    rig.order("serviced", ONE, "new paste")
    assert rig.run("1h", every="15m").pages()[3:] == ["investigate"]


def test_a_reset_does_not_cure_an_xid_on_a_gpu_that_it_did_not_touch():
    rig = at_the_gate(unattended(48), RESET)
    step = rig.claim(ONE, RESET)
    rig.fault(48, gpu=1)
    rig.report(ONE, rig.act(step))
    assert [fault.device for fault in rig.record().live_faults] == ["0000:2a:00"]


def test_two_faults_share_one_reboot_and_a_stale_plan_does_not_repeat_it():
    rig = unattended()
    rig.fault("nic_fatal")
    rig.run("1h").job()
    assert (rig.claim(ONE, REBOOT), rig.run("1h").repairs(), rig.machine.boots) == (None, [REBOOT], 1)


@pytest.mark.parametrize("since", ["mended", "job", "pod", "process", "no scheduler", "no login", "blind", "opened"])
def test_the_gate_checks_the_fault_and_the_isolation_again(since):
    rig = at_the_gate(unattended("gpu_missing"))
    {
        "mended": rig.mend,
        "job": rig.job,
        "pod": lambda: rig.job(gpus=0),
        "process": rig.process,
        "no scheduler": lambda: setattr(rig, "scheduler_error", "timeout"),
        "no login": lambda: setattr(rig.machine, "refuses", True),
        "blind": lambda: rig.machine.broken_probes.add("tenants"),
        "opened": lambda: setattr(rig.machine, "ours", False),
    }[since]()
    assert rig.claim(ONE, REBOOT) is None
    assert rig.holds()


@pytest.mark.parametrize("killed", ["at the gate", "after sending"])
def test_a_killed_run_leads_to_one_reboot(killed):
    rig = at_the_gate(unattended())
    step = rig.claim(ONE, REBOOT)
    if killed == "after sending":
        rig.act(step)
    assert (rig.run("1h").actions(), rig.machine.boots) == (["quarantine", REBOOT, "restore"], 1)


def test_an_unsent_reboot_is_not_sent_over_work_that_landed_since():
    rig = at_the_gate(unattended())
    rig.claim(ONE, REBOOT)
    rig.job()
    assert rig.run("1h").machine.boots == 0


def test_a_refused_repair_is_a_failed_try():
    rig = unattended(reprovision_tasks="", migrate_tasks="")
    rig.machine.errors[REBOOT] = "the host said no"
    assert (rig.run("3h").repairs(), rig.pages()) == ([REBOOT, REBOOT], ["investigate"])
    assert rig.record().attempts[0].failure == "the host said no"


def test_nothing_is_repaired_without_saved_logs_and_that_keeps_no_other_host_waiting():
    rig = unattended()
    rig.machine.errors["save_logs"] = "no space left on device"
    rig.fault(79, "node-2")
    assert (rig.run("1h").repairs(), rig.repairs("node-2")) == ([], [REBOOT])
    assert "no space left" in rig.holds()["logs"].reason


def test_logs_are_as_old_as_their_saving_and_not_as_its_report():
    rig = at_the_gate(unattended(), "save_logs")
    stalled = rig.act(rig.claim(ONE, "save_logs"))
    rig.wait("2h")
    assert [step.task for step in rig.report(ONE, stalled).steps if step.task != "check_tools"] == ["save_logs"]


def test_a_person_who_opens_the_node_cancels_the_repair_and_is_told():
    rig = unattended(wait_for_idle="1h")
    rig.job()
    rig.run("10m").machine.ours = False
    rig.job()
    assert (rig.run("5h").actions(), rig.pages(), rig.machine.closed) == (["quarantine"], ["conflict"], False)
    rig.machine.jobs.clear()
    assert rig.run("1h").repairs() == []
    rig.order("quarantine", ONE, "close it again")
    assert rig.run("10m").repairs() == [REBOOT]


def test_someone_elses_cordon_outlasts_the_incident():
    rig = unattended()
    rig.machine.theirs = True
    assert (rig.run("1h").state(), rig.machine.ours, rig.machine.theirs) == ("eligible", False, True)


def test_a_host_is_not_retired_or_released_in_the_middle_of_a_repair():
    rig = unattended()
    rig.sweep()
    for order in ("retire", "release", "serviced"):
        with pytest.raises(RefusedError):
            rig.order(order, ONE, "why")


def test_every_state_can_be_reached_and_can_lead_back_to_service():
    for start in State:
        reached = [start]
        for state in reached:
            reached += TRANSITIONS[state].difference(reached)
        assert set(reached) == set(State)


def test_an_incident_passes_through_every_state():
    rig = unattended().run("1h")
    rig.order("retire", ONE, "worn out")
    assert [event.data["state"] for event in rig.logged("state")] == [
        *list(State)[1:-1],
        *("eligible", "suspect", "quarantined", "retired"),
    ]
    with pytest.raises(RefusedError, match="cannot go from there to retired"):
        rig.order("retire", ONE, "again")


def test_a_reset_that_the_host_refuses_costs_no_try_and_no_cooldown_and_does_not_go_on_for_ever():
    rig = unattended(48)
    rig.machine.errors[RESET] = "Nothing was reset. The GPU is held by a daemon."
    assert (rig.run("1h").repairs(), rig.minutes(REBOOT)) == ([RESET, RESET, REBOOT], [10])
    rig.machine.errors.clear()
    rig.fault(48)
    assert rig.run("5m").repairs()[3:] == [RESET]


def test_the_logs_of_a_lost_host_are_saved_once_it_is_back():
    rig = Rig(consent={"unreachable": EVERYTHING})
    rig.machine.dead = True
    rig.run("2h")
    assert (rig.actions(), len(rig.logged("logs"))) == (["quarantine", "power_cycle", "restore"], 1)


def test_status_stops_asking_for_hardware_work_as_soon_as_it_is_done():
    rig = Rig(xids={79: {"action": "service"}}, consent={"xid_79": "service"})
    rig.fault(79)
    assert "service" in rig.run("10m").holds()
    rig.order("serviced", ONE, "a new GPU")
    assert rig.holds() == {}
