"""Which hosts a moved job is kept off, and for how long."""

import pytest

from tests.decisions.rig import ONE, Rig

UNDER_THE_SWITCH = ("node-3", "node-4", "node-5", "node-6")


def evacuated(scheduler):
    """A job has left node-1 while three of a switch's four hosts have lost their links. Also returns what it avoids."""
    switches = {host: {"switch": "leaf"} for host in UNDER_THE_SWITCH}
    rig = Rig(hosts=6, host_policy=switches, scheduler=scheduler, mode="approve", max_quarantined="100%")
    rig.fault("rdma_link_down", *UNDER_THE_SWITCH[:3], cure="never")
    rig.run("10m").job(kind="checkpointable")
    rig.fault(79)
    moves, act = [], rig.act
    rig.act = lambda step: moves.extend(step.moves) or act(step)
    rig.run("20m")
    [avoid] = [move.avoid for move in moves if move.verb == "evict"]
    return rig, avoid


@pytest.mark.parametrize("end", ["the switch is mended", "its host is back", "a person opens its host"])
def test_a_slurm_job_avoids_an_impaired_switch_until(end):
    rig, avoid = evacuated("slurm")
    assert (avoid, rig.tidied) == (UNDER_THE_SWITCH, [])
    if end == "the switch is mended":
        rig.mend(*UNDER_THE_SWITCH)
    elif end == "its host is back":
        rig.approve()
        rig.run("1h").approve()
    else:
        rig.machine.ours = False
    assert rig.run("30m").tidied == [(ONE, "")]


def test_a_job_that_finds_no_other_place_within_an_hour_may_start_anywhere():
    rig, _ = evacuated("slurm")
    assert rig.run("30m").tidied == []
    assert (rig.run("15m").tidied, len(rig.records.fleet.shared)) == ([(ONE, "")], 1)


def test_kubernetes_cannot_be_told_and_is_tidied_at_once():
    rig, avoid = evacuated("kubernetes")
    assert (avoid, rig.tidied) == ((), [(ONE, "")])
