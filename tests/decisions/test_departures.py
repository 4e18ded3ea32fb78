"""How work leaves a host, over time."""

from dataclasses import replace

import pytest

from tests.decisions.rig import ONE, Rig

STOP_AND_REBOOT = {"xid_79": ["interrupt", "reboot"]}


def moves(rig):
    return [event.data["verb"] for event in rig.events if event.kind == "move" and "verb" in event.data]


def actions(rig, name):
    return [event for event in rig.events if event.kind == "action" and event.data["action"] == name]


def asks_for_force(rig):
    return [request.force for request in rig.records.hosts[ONE].open_requests if request.action == "interrupt"]


def test_a_job_that_waited_past_its_deadline_for_room_is_checkpointed_and_not_interrupted():
    rig = Rig(hosts=2, consent=STOP_AND_REBOOT)
    rig.job(kind="checkpointable")
    rig.job("node-2")
    rig.fault(79)
    rig.run("3h")
    assert moves(rig) == []

    rig.machines["node-2"].jobs.clear()
    rig.run("5m")
    assert (moves(rig), actions(rig, "interrupt")) == (["checkpoint", "verify", "evict"], [])


def test_two_jobs_are_not_promised_the_same_free_host():
    rig = Rig(hosts=3, low_priority_queues="low")
    for host in (ONE, "node-2"):
        rig.job(host, kind="checkpointable")
    rig.fault(79, ONE, "node-2")
    rig.plan()
    for host in (ONE, "node-2"):
        rig.report(host, rig.act(rig.claim(host, "cordon")))
    claimed = [move.verb for host in (ONE, "node-2") for move in rig.claim(host, "evacuate").moves]
    assert claimed.count("checkpoint") == 1


def test_a_new_checkpoint_does_not_void_the_request_about_a_budget():
    rig = Rig(consent=STOP_AND_REBOOT)
    rig.job(kind="checkpointable", name="guarded job")
    rig.fault(79)
    rig.run("5h")
    assert moves(rig).count("verify") > 1
    assert (asks_for_force(rig), [event for event in rig.events if event.kind == "withdrawn"]) == ([True], [])


def test_an_interrupt_that_a_budget_refused_goes_through_without_force_once_the_budget_allows():
    rig = Rig(consent=STOP_AND_REBOOT, wait_for_idle="0s")
    job = rig.job(name="guarded job")
    rig.fault(79)
    rig.run("5m")
    assert asks_for_force(rig) == [True]

    rig.machine.jobs[job.id] = replace(job, name="job")
    rig.run("5m")
    assert (rig.machine.jobs, asks_for_force(rig), len(actions(rig, "interrupt"))) == ({}, [], 1)


def test_work_that_is_forced_out_keeps_its_grace_period():
    rig = Rig(consent=STOP_AND_REBOOT, wait_for_idle="0s")
    job = rig.job(name="guarded job")
    rig.fault(79)
    rig.run("5m")
    rig.approve("interrupt", force=True)
    rig.claim(ONE, "evacuate")
    rig.machine.jobs[job.id] = replace(job, leaving=True)

    assert [(step.task, step.moves[0].verb) for step in rig.plan().steps] == [("evacuate", "force")]
    rig.wait("10m")
    assert [step.task for step in rig.plan().steps] == ["save_logs"]


def test_a_pod_that_lands_again_is_not_evicted_in_a_loop_and_only_force_repairs_under_it():
    rig = Rig(consent=STOP_AND_REBOOT)
    tolerant = {"kind": "stateless", "gpus": 0, "bypass": "it tolerates the cordon"}
    rig.job(**tolerant)
    rig.fault(79)
    rig.set(mode="approve")
    rig.sweep()
    rig.wait("1m")
    again = rig.job(**tolerant)
    rig.set(mode="automatic")
    rig.run("3h")
    assert (moves(rig).count("evict"), asks_for_force(rig), actions(rig, "reboot")) == (1, [True], [])

    rig.approve("interrupt", force=True)
    rig.sweep()
    assert (len(actions(rig, "reboot")), list(rig.machine.jobs)) == (1, [again.id])


def test_a_rank_without_gpus_keeps_its_checkpoint_request_while_it_is_awaited():
    rig = Rig()
    rig.job(kind="checkpointable", gpus=0)
    rig.fault(79)
    rig.plan()
    for task in ("cordon", "evacuate"):
        plan = rig.report(ONE, rig.act(rig.claim(ONE, task)))
    assert [move.verb for step in plan.steps for move in step.moves] == ["verify"]


def test_two_ranks_on_one_host_lose_the_rest_of_their_group_once():
    rig = Rig(consent=STOP_AND_REBOOT)
    for _ in range(2):
        rig.job(kind="distributed", gpus=1, group="job 7", group_gpus=6)
    rig.fault(79)
    rig.run("2h")
    assert actions(rig, "interrupt")[0].data["lost_gpu_hours"] == pytest.approx(2 * 8)
