"""From evidence to a quarantine: persistence, recovery, old events, silence, and evidence out of order."""

from copy import deepcopy
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import fit_for
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.plan import decide
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Task
from tests.decisions.rig import EVERYTHING, ONE, Rig

LOST = {"unreachable": EVERYTHING}


@pytest.mark.parametrize(
    ("fault", "state", "quarantined"),
    [
        (79, "awaiting_approval", [0]),
        (48, "awaiting_approval", [0]),
        ("gpu_missing", "awaiting_approval", [0]),
        ("rdma_link_down", "awaiting_approval", [4]),
        ("gpu_thermal", "awaiting_approval", [10]),
        ("pcie_error", "suspect", []),
        (94, "suspect", []),
        (13, "eligible", []),
    ],
)
def test_when_a_fault_quarantines(fault, state, quarantined):
    rig = Rig()
    rig.fault(fault)
    assert (rig.run("20m", every="1m").state(), rig.minutes("quarantine")) == (state, quarantined)


def test_a_marginal_link_never_quarantines_and_recovers_only_after_a_quiet_spell():
    rig = Rig()
    for _ in range(5):
        rig.fault("rdma_link_down")
        rig.run("3m", every="1m").mend()
        rig.run("3m", every="1m")
    assert rig.run("6m", every="1m").state() == "suspect"
    assert (rig.run("1m").state(), rig.actions(), rig.record().incidents) == ("eligible", [], 1)


def test_a_lone_event_is_forgotten_after_an_hour():
    rig = Rig()
    rig.fault(94)
    assert (rig.run("59m").state(), rig.run("1m").state()) == ("suspect", "eligible")


def test_a_fault_without_a_repair_alerts_once_and_repairs_nothing():
    rig = Rig(consent={"checkpoint_failed": EVERYTHING})
    rig.fault("checkpoint_failed")
    assert (rig.run("3h").actions(), rig.pages()) == (["quarantine"], ["investigate"])


def test_a_fault_that_clears_by_itself_is_validated_without_a_repair():
    rig = Rig(consent={"rdma_link_down": "restore"})
    rig.fault("rdma_link_down")
    job = rig.job()
    rig.run("10m").mend()
    assert (rig.run("75m").actions(), list(rig.machine.jobs)) == (["quarantine", "restore"], [job.id])


@pytest.mark.parametrize(("age", "state"), [("61m", "suspect"), ("59m", "awaiting_approval")])
def test_an_event_from_long_before_the_first_sweep_only_makes_a_host_suspect(age, state):
    rig = Rig(first_sweep=False)
    rig.fault(79)
    rig.wait(age)
    rig.mend()
    assert rig.run("10m").state() == state


def test_old_events_that_a_probe_confirms_quarantine_and_leave_the_breaker_closed():
    rig = Rig(hosts=6, first_sweep=False, max_quarantined="100%")
    rig.fault(79, *rig.machines)
    rig.fault("gpu_off_bus", *rig.machines)
    rig.wait("2d")
    rig.run("10m")
    assert ({rig.state(host) for host in rig.machines}, rig.records.fleet.breaker) == ({"awaiting_approval"}, None)


@pytest.mark.parametrize("blind", [{"broken_probes": {"site"}}, {"refuses": True}])
def test_a_fault_stays_open_while_nothing_can_be_seen(blind):
    rig = Rig(consent={"gpu_missing": "restore"})
    rig.fault("gpu_missing")
    rig.run("5m").mend()
    vars(rig.machine).update(blind)
    assert (rig.run("3h").state(), rig.record().live_faults[0].name) == ("awaiting_approval", "gpu_missing")


def test_a_hosts_own_clock_is_never_read():
    rig = Rig()
    rig.fault("rdma_link_down")
    for skew in (0, 9e4, -5e4, 9e5, 1):
        seen = rig.look(ONE)
        seen.collection.facts["uptime"] += skew
        rig.decide({ONE: seen})
        rig.wait("1m")
    assert rig.minutes("quarantine") == [4]


def test_evidence_counts_again_after_the_controllers_clock_is_put_back():
    rig = Rig()
    rig.now -= 6 * 3600
    rig.fault("gpu_missing")
    assert rig.run("1m").actions() == ["quarantine"]


def test_a_slow_passes_evidence_does_not_undo_a_later_ones():
    rig = Rig()
    healthy = rig.look(ONE)
    rig.wait("1m")
    rig.fault("gpu_missing")
    rig.sweep()
    rig.decide({ONE: healthy})
    assert ([fault.name for fault in rig.record().live_faults], rig.pages()) == (["gpu_missing"], [])


def test_decide_leaves_its_arguments_as_they_were():
    rig = Rig()
    rig.fault(79)
    rig.run("5m").fault("nic_fatal", ONE, "node-2")
    evidence = {host: rig.look(host) for host in rig.machines}
    before = deepcopy((evidence, rig.records))
    assert decide(evidence, rig.records, rig.policies, rig.now).events
    assert (evidence, rig.records) == before


@pytest.mark.parametrize("stale", ["collection", "node", "missing"])
def test_the_gate_needs_a_look_from_just_before(stale):
    rig = Rig()
    rig.fault(79)
    rig.run("5m").approve()
    rig.plan()
    rig.report(ONE, rig.act(rig.claim(ONE, "save_logs")))
    earlier = rig.look(ONE)
    rig.wait("10m")
    seen = rig.look(ONE, claim=Task.REBOOT)
    seen = replace(seen, collection=None) if stale == "missing" else replace(seen, **{stale: getattr(earlier, stale)})
    assert rig.decide({ONE: seen}).claimed == []
    assert rig.claim(ONE, "reboot")


@pytest.mark.parametrize("scheduler", ["command", "none"])
def test_a_dead_host_is_power_cycled(scheduler):
    rig = Rig(consent=LOST, scheduler=scheduler, wait_for_idle="0")
    rig.machine.dead = True
    rig.run("2h")
    assert (rig.minutes("quarantine"), rig.repairs(), rig.state()) == ([5], ["power_cycle"], "eligible")


def test_consent_to_reboot_does_not_cover_a_power_cycle():
    rig = Rig(consent={"unreachable": "reboot"})
    rig.machine.dead = True
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["power_cycle"])


@pytest.mark.parametrize("scheduler", ["command", "none"])
@pytest.mark.parametrize("swept", [(), (ONE,)], ids=["the whole fleet", "a slice"])
def test_a_controller_that_loses_its_network_touches_nothing(scheduler, swept):
    rig = Rig(hosts=8, consent=LOST, scheduler=scheduler, wait_for_idle="0")
    rig.wait("1m")
    for machine in rig.machines.values():
        machine.cut_off, machine.scheduler_says = True, {"ready": False}
    for _ in range(30):
        rig.sweep(*swept)
        rig.wait("1m")
    assert (rig.actions(None), list(rig.holds())) == ([], ["no_witness"])


def test_a_controller_that_reaches_only_a_few_hosts_touches_nothing():
    rig = Rig(hosts=8, consent=LOST, scheduler="none", wait_for_idle="0")
    for machine in list(rig.machines.values())[:6]:
        machine.cut_off = True
    assert rig.run("1h").actions(None) == []


def test_a_silent_host_that_the_scheduler_hears_from_is_left_alone():
    rig = Rig(consent=LOST)
    rig.machine.cut_off = True
    assert (rig.run("1h").actions(), list(rig.holds())) == ([], ["no_witness"])


@pytest.mark.parametrize("since", ["the scheduler hears from it", "the controller is cut off"])
def test_silence_needs_its_witness_again_before_the_power_cycle(since):
    rig = Rig()
    rig.machine.dead = True
    rig.run("10m").approve("power_cycle")
    rig.machine.dead = since == "the controller is cut off"
    for machine in rig.machines.values() if rig.machine.dead else [rig.machine]:
        machine.cut_off = True
    assert (rig.run("1h").repairs(), "no_witness" in rig.holds()) == ([], True)


@pytest.mark.parametrize(
    ("fault", "truth"),
    [
        ("ssh_refused", {"refuses": True}),
        ("scheduler_not_ready", {"scheduler_says": {"ready": False}}),
        ("scheduler_gpus_missing", {"scheduler_says": {"gpus": 1}}),
    ],
)
def test_a_warning_from_outside_the_host_repairs_nothing_and_clears(fault, truth):
    rig = Rig(consent={fault: EVERYTHING})
    vars(rig.machine).update(truth)
    assert (rig.run("1h").state(), [f.name for f in rig.record().faults.values()]) == ("suspect", [fault])
    rig.machine.refuses, rig.machine.scheduler_says = False, {}
    assert (rig.run("15m").state(), rig.actions()) == ("eligible", [])


def test_a_site_can_have_the_schedulers_doubt_repaired():
    rig = Rig(faults={"scheduler_gpus_missing": {"action": "reboot"}})
    rig.machine.scheduler_says = {"gpus": 1}
    assert rig.run("1h").requests() == ["reboot"]


@pytest.mark.parametrize(
    ("fault", "fit"),
    [
        ("rdma_retries", ["inference", "checkpointable", "interactive", "batch"]),
        ("disk_full", ["inference", "interactive", "batch"]),
        ("gpu_running_hot", []),
    ],
)
def test_fitness_is_per_kind_of_work(fault, fit):
    rig = Rig()
    rig.fault(fault)
    assert fit_for(rig.run("1m").record()) == fit
