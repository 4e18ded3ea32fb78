"""The Slurm scheduler against a real slurmctld and slurmd."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scheduler_settings import SchedulerPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from tests.lab.processes import wait_for

pytestmark = pytest.mark.lab

EXAMPLE = Path(__file__).parents[2] / "examples/checkpointing"
OPTED_IN = "--comment=gpufleet: class=checkpointable checkpoint=/mnt/run signal=USR1"


def scheduler_for(slurm, **settings):
    variables = {name.removeprefix("gpufleet_"): value for name, value in slurm.variables.items()}
    return connect(SchedulerPolicy(**variables | settings))


@pytest.fixture
def scheduler(slurm):
    return scheduler_for(slurm)


def view(scheduler, node="node-1"):
    seen = scheduler.survey([node])[node]
    assert not seen.error
    return seen


def excluded(slurm, job):
    return slurm.run("squeue", "-h", "--states=all", f"--jobs={job}", "--format=%x").strip()


def hold(scheduler, node="node-1"):
    seen = view(scheduler, node)
    return seen.closed, seen.ours, seen.theirs


def test_a_block_keeps_new_jobs_away_until_it_is_lifted(slurm, scheduler):
    running = slurm.submit("--gres=gpu:2", on="node-1")
    slurm.run("scontrol", "update", "NodeName=node-1", "Comment=rack 4; row B")

    for _ in range(2):
        assert scheduler.block({"node-1": "Xid 79"}) == {}
    waiting = slurm.enqueue("--nodelist=node-1")

    assert slurm.job(slurm.submit(on="node-1"), "NodeList") != "node-1"
    assert (slurm.job(running, "State"), slurm.job(waiting, "State")) == ("RUNNING", "PENDING")
    assert slurm.node("node-1", "Reason") == "gpufleet: Xid 79"
    assert hold(scheduler) == (True, True, "")
    assert [(work.id, work.kind, work.gpus, work.owner) for work in view(scheduler).work] == [
        (running, "batch", 2, "root")
    ]

    for _ in range(2):
        scheduler.unblock("node-1")
    wait_for(lambda: slurm.job(waiting, "State") == "RUNNING", "the waiting job")
    assert hold(scheduler) == (False, False, "")
    assert (slurm.node("node-1", "Comment"), slurm.node("node-1", "Reason")) == ("rack 4; row B", "none")


def test_an_administrators_drain_is_never_overwritten_or_resumed(slurm, scheduler):
    slurm.drain("node-1", "swap the riser")
    assert scheduler.block({"node-1": "Xid 79", "node-2": "Xid 79"}) == {}
    slurm.drain("node-2", "swap the riser")

    for node in ("node-1", "node-2"):
        scheduler.block({node: "Xid 79"})
        scheduler.unblock(node)
        assert hold(scheduler, node) == (True, False, "DRAIN, set by root: swap the riser")


def test_a_drain_that_was_taken_over_stays_theirs_when_slurm_replaces_the_reason(slurm, scheduler):
    scheduler.block({"node-1": "Xid 79"})
    slurm.drain("node-1", "swap the riser")
    scheduler.block({"node-1": "Xid 79"})
    slurm.drain("node-1", "Kill task failed")
    scheduler.unblock("node-1")
    assert hold(scheduler) == (True, False, "DRAIN, set by root: Kill task failed")


def test_a_controller_that_is_down_is_an_error_and_nothing_changes(slurm, scheduler):
    slurm.drain("node-1", "swap the riser")
    scheduler.block({"node-2": "Xid 79"})
    slurm.stop_controller()

    with pytest.raises(SchedulerError, match="Unable to contact slurm controller"):
        scheduler.survey(["node-1"])
    hasty = scheduler_for(slurm, scheduler_timeout="0.2s")
    for attempt in (lambda: hasty.block({"node-1": "Xid 79"}), lambda: hasty.unblock("node-1"), hasty.gpu_nodes):
        with pytest.raises(SchedulerError, match="sinfo did not answer"):
            attempt()

    slurm.start_controller()
    assert slurm.node("node-1", "Reason") == "swap the riser"
    assert hold(scheduler, "node-2") == (True, True, "")


def test_a_person_who_resumes_the_node_ends_our_block(slurm, scheduler):
    scheduler.block({"node-1": "Xid 79"})
    slurm.resume("node-1")
    assert hold(scheduler) == (False, False, "")


def test_the_block_outlasts_a_reboot_that_slurm_did_not_order(slurm, scheduler):
    scheduler.block({"node-1": "Xid 79"})
    slurm.reboot_node("node-1")  # Releases before 23.11 also set it DOWN.

    assert hold(scheduler) == (True, True, "")
    assert view(scheduler).ready
    scheduler.unblock("node-1")
    assert slurm.job(slurm.submit("--nodelist=node-1"), "NodeList") == "node-1"


def test_the_block_stays_ours_when_slurm_replaces_the_reason(slurm, scheduler):
    scheduler.block({"node-1": "Xid 79"})
    slurm.reboot_node("node-1", gpus=3)
    wait_for(lambda: "invalid_reg" in slurm.state("node-1"), "Slurm to miss the GPU")

    # Releases after the lab's write this themselves.
    slurm.drain("node-1", "gres/gpu count reported lower than configured (3 < 4)")
    assert hold(scheduler) == (True, True, "")
    assert not view(scheduler).ready
    with pytest.raises(SchedulerError, match="gres/gpu count reported lower"):
        scheduler.unblock("node-1")

    slurm.reboot_node("node-1")
    wait_for(lambda: view(scheduler).ready, "a valid registration")
    scheduler.unblock("node-1")
    assert hold(scheduler) == (False, False, "")


def test_an_unknown_node_fails_alone(scheduler):
    assert list(scheduler.block({"node-1": "Xid 79", "ALL": "Xid 79", "node-[2-3]": "Xid 79"})) == ["ALL", "node-[2-3]"]
    views = scheduler.survey(["node-1", "node-2", "node-9"])
    assert (views["node-1"].closed, views["node-2"].closed) == (True, False)
    assert "no node node-9" in views["node-9"].error
    assert "no node node-9" in scheduler.survey(["node-9"])["node-9"].error


def test_the_example_job_resumes_on_another_node_from_its_checkpoint(slurm, scheduler, tmp_path):
    shutil.copy(EXAMPLE / "train.py", slurm.folder)
    script = tmp_path / "job.sbatch"
    script.write_text((EXAMPLE / "job.sbatch").read_text().replace("/mnt/checkpoints", str(tmp_path)))
    job = slurm.submit(on="node-1", script=script)
    slurm.run("scontrol", "update", f"JobId={job}", "AdminComment=billed to physics")
    wait_for(lambda: "Starting from step 0" in slurm.output(job), "training to start")
    scheduler.block({"node-1": "Xid 79"})
    (work,) = view(scheduler).work
    assert (work.kind, work.checkpoint) == ("checkpointable", str(tmp_path / "train"))

    scheduler.request_checkpoint("node-1", work, "token-1")
    manifest = tmp_path / "train/gpufleet-checkpoint.json"
    wait_for(manifest.exists, "the checkpoint")
    (saved,) = manifest.parent.glob("step-*.json")
    digest = hashlib.sha256(saved.read_bytes()).hexdigest()
    assert json.loads(manifest.read_text()) == {"token": "token-1", "files": {saved.name: digest}}

    with slurm.preferring("node-2"):
        scheduler.evict("node-1", work, avoid=["node-2"])
        scheduler.evict("node-1", work)
        step = json.loads(saved.read_text())["step"]
        wait_for(lambda: f"Starting from step {step}\n" in slurm.output(job), "training to resume")
    (again,) = view(scheduler, "node-3").work
    assert view(scheduler).work == ()
    assert again.id == work.id
    assert again.started_at > work.started_at

    scheduler.evict("node-3", work)  # An approval for the first run does not reach the second.
    scheduler.tidy("node-1")
    assert slurm.job(job, "State") == "RUNNING"
    scheduler.evict("node-3", again)
    assert (slurm.job(job, "admin_comment"), excluded(slurm, job)) == ("billed to physics", "")


def test_a_requeued_job_avoids_nodes_until_tidied_and_keeps_its_own_lists(slurm, scheduler):
    jobs = [slurm.submit(option, on="node-1") for option in ("--exclude=node-3", "--nodelist=node-1")]
    scheduler.block({"node-1": "Xid 79"})
    for work in view(scheduler).work:
        scheduler.evict("node-1", work, avoid=[*slurm.nodes, "in-another-cluster"])
    scheduler.tidy("node-2")
    assert [excluded(slurm, job) for job in jobs] == ["node-[1-3]", "node-[2-3]"]
    scheduler.tidy("node-1")
    assert [excluded(slurm, job) for job in jobs] == ["node-3", ""]


def test_the_batch_shell_gets_the_signal_that_it_declared_and_tidy_removes_the_token(slurm, scheduler):
    script = "trap 'echo got it' USR2; echo ready; while sleep 0.1; do :; done"
    job = slurm.submit("--comment=gpufleet: checkpoint=/mnt/run signal=B:usr2", on="node-1", script=script)
    wait_for(lambda: "ready" in slurm.output(job), "the trap")
    (work,) = view(scheduler).work

    scheduler.request_checkpoint("node-1", work, "token-1")
    wait_for(lambda: "got it" in slurm.output(job), "the signal")
    assert slurm.job(job, "admin_comment") == "gpufleet-checkpoint=token-1"
    scheduler.tidy("node-1")
    assert "token" not in slurm.job(job, "admin_comment")


def test_a_job_that_did_not_opt_in_is_told_but_never_signalled(slurm, scheduler):
    job = slurm.submit("--comment=gpufleet: class=checkpointable checkpoint=/mnt/run", on="node-1")
    (work,) = view(scheduler).work
    assert (work.kind, work.checkpoint) == ("batch", "")
    assert "signal=USR1" in work.note

    with pytest.raises(SchedulerError, match="takes no checkpoint requests"):
        scheduler.request_checkpoint("node-1", work, "token-1")
    with pytest.raises(SchedulerError, match="cannot start a replacement"):
        scheduler.replace("node-1", work)
    scheduler.notify("node-1", work, "node-1 awaits repair")
    wait_for(lambda: "gpufleet: node-1 awaits repair" in slurm.output(job), "the message")
    assert slurm.job(job, "State") == "RUNNING"


def test_jobs_that_cannot_be_requeued_never_look_movable_and_are_cancelled(slurm, scheduler):
    job = slurm.submit("--no-requeue", OPTED_IN, on="node-1")
    with slurm.interactive("--nodelist=node-1", OPTED_IN):
        wait_for(lambda: len(view(scheduler).work) == 2, "srun to start")
        work = sorted(view(scheduler).work, key=lambda each: each.id)
        assert [(each.kind, each.checkpoint) for each in work] == [("batch", ""), ("interactive", "")]

        for each in work:
            scheduler.evict("node-1", each)
        wait_for(lambda: not view(scheduler).work, "the node to empty")
    assert slurm.job(job, "State") == "CANCELLED"


def test_a_job_that_stops_being_requeueable_is_not_cancelled_as_a_move(slurm, scheduler):
    job = slurm.submit(OPTED_IN, on="node-1")
    (work,) = view(scheduler).work
    slurm.run("scontrol", "update", f"JobId={job}", "Requeue=0")
    with pytest.raises(SchedulerError, match="can no longer be requeued"):
        scheduler.evict("node-1", work)
    assert slurm.job(job, "State") == "RUNNING"


def test_a_completing_job_is_still_work(slurm, scheduler):
    job = slurm.submit(on="node-1", script="trap '' TERM; echo ready; sleep 600")
    wait_for(lambda: "ready" in slurm.output(job), "the trap")
    slurm.run("scancel", job)
    assert [(work.id, work.leaving) for work in view(scheduler).work] == [(job, True)]


def test_a_multi_node_job_moves_as_a_group(slurm, scheduler):
    job = slurm.submit("--nodes=2", "--gpus-per-node=4", on="node-[1-2]")
    (work,) = view(scheduler).work
    assert (work.kind, work.gpus, work.group, work.group_gpus) == ("distributed", 4, f"job {job}", 4)

    scheduler.block({"node-1": "Xid 79"})
    scheduler.evict("node-1", work)
    wait_for(lambda: slurm.job(job, "State") == "PENDING", "the requeue")
    assert view(scheduler).work == view(scheduler, "node-2").work == ()


def test_a_heterogeneous_job_moves_through_its_leader(slurm, scheduler):
    job = slurm.submit(OPTED_IN, "--nodelist=node-2", "--gres=gpu:1", ":", "--nodelist=node-1", "--gres=gpu:3")
    (work,) = view(scheduler).work
    assert (work.name, work.checkpoint) == (f"job {job}+1 (wrap)", "/mnt/run")
    assert (work.gpus, work.group, work.group_gpus) == (3, f"job {job}", 1)

    scheduler.request_checkpoint("node-1", work, "token-1")
    assert slurm.job(f"{job}+0", "admin_comment") == "gpufleet-checkpoint=token-1"
    scheduler.block({"node-1": "Xid 79"})
    scheduler.evict("node-1", work, avoid=["node-3"])
    wait_for(lambda: not view(scheduler).work and not view(scheduler, "node-2").work, "both components to leave")
    # Slurm has excluded the node that the other component requires.
    assert sorted(excluded(slurm, job).split()) == ["node-[1,3]", "node-[2-3]"]
    assert slurm.job(f"{job}+0", "State") == slurm.job(f"{job}+1", "State") == "PENDING"


@pytest.mark.parametrize("option", ["--requeue", "--no-requeue"])
def test_one_array_task_leaves_and_the_others_stay(slurm, scheduler, option):
    array = slurm.enqueue("--array=0-2", "--gres=gpu:4", option)
    wait_for(lambda: all(seen.work for seen in scheduler.survey(slurm.nodes).values()), "every task to start")
    # The last task has the array's own number.
    node = slurm.job(f"{array}_2", "NodeList")
    (work,) = view(scheduler, node).work
    assert (work.id, work.name, work.group) == (array, f"job {array}_2 (wrap)", "")

    scheduler.block({node: "Xid 79"})
    scheduler.evict(node, work, avoid=[node])
    wait_for(lambda: not view(scheduler, node).work, "the task to leave")
    assert (excluded(slurm, f"{array}_2") == node) == (option == "--requeue")
    assert slurm.job(f"{array}_0", "State") == slurm.job(f"{array}_1", "State") == "RUNNING"


def test_shared_gpus_count_as_fractions(slurm, scheduler):
    for request in ("--gres=shard:2", "--gres=gpu:h100:1", "--gpus=2"):
        slurm.enqueue("--nodelist=node-1", request)
    wait_for(lambda: len(view(scheduler).work) == 3, "the jobs to start")
    assert sorted(work.gpus for work in view(scheduler).work) == [0.5, 1, 2]
    assert view(scheduler).gpus == 4


def test_odd_names_comments_and_profiles_hide_no_job(slurm, scheduler, monkeypatch):
    odd = "a|b\n99 JobId=99 NodeList=node-2 {{ 7 * 7 }} \x1b[2J\udcff,\"'\n"
    job = slurm.submit(f"--job-name={odd} gpufleet: class=stateless", f"--comment={odd}", "--output=/dev/null")
    monkeypatch.setenv("SQUEUE_USERS", "nobody")
    monkeypatch.setenv("SINFO_PARTITION", "scavenger")

    (work,) = view(scheduler).work
    assert (work.id, work.kind) == (job, "batch")
    assert work.name.isprintable()
    assert view(scheduler, "node-2").work == ()


def test_words_reach_a_login_host_intact(ssh_hosts, tmp_path):
    (login,) = ssh_hosts(1)
    (tmp_path / "sinfo").write_text('#!/bin/sh\necho "$SLURM_CONF" >&2\nexit 1\n')
    (tmp_path / "sinfo").chmod(0o755)
    prefix = ["ssh", "-F", str(login.folder / "ssh_config"), login.address, f"PATH={tmp_path}:/usr/bin"]
    scheduler = connect(SchedulerPolicy(scheduler="slurm", slurm_prefix=prefix, slurm_conf="/etc/my $HOME/slurm.conf"))
    with pytest.raises(SchedulerError, match=r"sinfo failed: /etc/my \$HOME/slurm.conf$"):
        scheduler.gpu_nodes()


def test_only_partitions_that_we_paused_are_resumed(slurm):
    def partitions():
        return slurm.run("scontrol", "show", "partition")

    slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    before = partitions()
    for _ in range(2):
        scheduler_for(slurm, low_priority_queues=["gpu", "low", "scavenger"]).set_admissions(True)
    job = slurm.enqueue("--partition=low")
    wait_for(lambda: slurm.job(job, "Reason") == "PartitionDown", "the job to be held back")
    assert partitions().count("State=DOWN") == 3

    scheduler_for(slurm).set_admissions(False)
    assert partitions() == before
    wait_for(lambda: slurm.job(job, "State") == "RUNNING", "the job to start")
    with pytest.raises(SchedulerError, match="Did you mean scavenger"):
        scheduler_for(slurm, low_priority_queues="scavanger").set_admissions(True)


def test_the_inventory_comes_from_slurm(scheduler):
    assert [(node.name, node.gpus, node.model, node.pools, node.labels) for node in scheduler.gpu_nodes()[:2]] == [
        ("node-1", 4, "h100", ("gpu", "low"), {"ib": ""}),
        ("node-2", 4, "h100", ("gpu", "low", "scavenger"), {"ib": ""}),
    ]
