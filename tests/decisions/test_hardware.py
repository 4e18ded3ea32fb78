"""History follows the hardware, and never brings a host nearer to a repair that erases it."""

import pytest

from tests.decisions.rig import EVERYTHING, ONE, Rig

TWO = "node-2"
REBOOT, WIPE, MOVE = "reboot", "reprovision", "migrate"
QUICK = {"hosts": 2, "burn_in": "0", "observation": "0", "cooldown": "0"}


def fleet(*actions, **policy):
    return Rig(consent={"xid_79": [*actions, "restore"], "new_hardware": "restore"}, **QUICK, **policy)


def fault(rig, host=ONE, cure=REBOOT, gpu=0):
    rig.fault(79, host, cure=cure, gpu=gpu)
    return rig.run("80m", every="10m")


def swap(rig):
    """Returns the GPUs that came out of node-1."""
    gpus = rig.look(ONE).collection.facts["probes"]["gpu"]["gpus"]
    rig.machine.parts += 1
    rig.machine.restart(rig.now)
    return gpus


def move_to_the_other_host(rig):
    rig.machines[TWO].says = {"gpu": {"gpus": (gpus := swap(rig))}}
    rig.run("30m", every="10m")
    return gpus[0]["serial"]


def test_tries_on_a_gpu_that_was_swapped_out_do_not_count_against_the_next_fault():
    rig = fault(fleet(REBOOT), cure="never")
    assert rig.requests() == [WIPE]
    rig.mend()
    swap(rig)
    assert rig.run("20m").state() == "eligible"
    assert fault(rig).repairs() == [REBOOT] * 3


def test_a_swap_starts_the_open_incidents_ladder_again_and_voids_an_approval_to_erase():
    rig = fault(fleet(REBOOT), cure="never")
    rig.approve(WIPE)
    swap(rig)
    assert (rig.run("1h").repairs(), rig.requests()) == ([REBOOT] * 4, [WIPE])


def test_gpus_that_change_again_and_again_do_not_earn_reboots_for_ever():
    rig = fault(fleet(REBOOT), cure="never")
    for _ in range(3):
        swap(rig)
        rig.run("1h", every="10m")
    assert rig.repairs() == [REBOOT] * 4


def test_a_person_is_paged_again_if_the_new_gpu_is_slow():
    rig = fault(fleet(REBOOT, reprovision_tasks="", migrate_tasks=""), cure="never")
    rig.mend()
    rig.machine.speeds = [100]
    swap(rig)
    assert rig.run("20m").pages() == ["investigate", "investigate"]


def test_the_first_fault_after_a_migration_starts_at_the_foot_of_the_ladder():
    rig = fault(fleet(*EVERYTHING), cure=MOVE)
    assert fault(rig).repairs() == [REBOOT, REBOOT, WIPE, WIPE, MOVE, REBOOT]


@pytest.mark.parametrize(("pulled_after", "asks"), [("6d", True), ("7d", False)])
def test_the_repairs_that_a_gpu_lately_needed_are_put_to_whoever_accepts_it_elsewhere(pulled_after, asks):
    rig = fault(fault(fleet(REBOOT)))
    rig.wait(pulled_after)
    serial = move_to_the_other_host(rig)
    assert rig.requests(TWO) == ["restore"] * asks
    if asks:
        assert f"GPU {serial} had 2 repairs (reboot) in node-1" in rig.holds(TWO)["approval"].reason


@pytest.mark.parametrize(
    ("gpus", "after", "wipes"),
    [([0], "29d", 0), ([0], "31d", 2), ([1], "1m", 2), ([0, 1], "1m", 2)],
    ids=["the GPU that failed before", "the same, much later", "its sound neighbour", "both"],
)
def test_a_host_is_not_reinstalled_for_a_gpu_that_has_failed_in_another(gpus, after, wipes):
    rig = fault(fault(fleet(REBOOT, WIPE)))
    move_to_the_other_host(rig)
    rig.approve("restore", TWO)
    assert rig.run("5m").state(TWO) == "eligible"
    rig.wait(after)
    for gpu in gpus:
        rig.fault(79, TWO, cure="never", gpu=gpu)
    rig.run("80m", every="10m")
    assert (rig.repairs(TWO), rig.requests(TWO)) == ([REBOOT, REBOOT, *[WIPE] * wipes], [MOVE])


def test_nor_is_it_reinstalled_when_that_gpu_fails_before_anyone_has_accepted_it():
    rig = fault(fleet(REBOOT, WIPE, migrate_tasks=""))
    move_to_the_other_host(rig)
    assert (fault(rig, TWO, "never").repairs(TWO), rig.pages()) == ([REBOOT, REBOOT], ["investigate"])
