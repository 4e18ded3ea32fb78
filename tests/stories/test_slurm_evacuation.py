"""Sweeps against a real Slurm cluster."""

import json
import shutil

import pytest

from tests.lab.processes import wait_for
from tests.site import UNATTENDED
from tests.stories.evacuation_rig import TRAINING, approve, break_gpus, fleet, interrupts, just_before_its_repair, story

pytestmark = pytest.mark.lab


def on_slurm(slurm, folder, **policy):
    return fleet(folder, slurm.nodes, slurm.variables, gpus=slurm.gpus_per_node, **policy)


def start_training(slurm, site, node):
    shutil.copy(TRAINING / "train.py", slurm.folder)
    script = site.folder / "job.sbatch"
    script.write_text((TRAINING / "job.sbatch").read_text().replace("/mnt/checkpoints", str(site.checkpoints)))
    job = slurm.submit(on=node, script=script)
    wait_for(lambda: "Starting from step 0" in slurm.output(job), "training to start")
    return job


def partition_state(slurm, name):
    return slurm.run("sinfo", "-h", "-p", name, "-o%a").strip()


def test_a_job_resumes_from_its_checkpoint_batch_work_ends_by_itself_and_an_owner_approves_an_interrupt(
    slurm, tmp_path
):
    site = on_slurm(slurm, tmp_path, low_priority_queues="low")
    training = start_training(slurm, site, "node-1")
    short = slurm.submit("--gres=gpu:1", on="node-2", script=f"until [ -e {tmp_path}/end ]; do sleep 0.3; done")
    long = slurm.submit("--gres=gpu:2", "--no-requeue", "--comment=gpufleet: owner=grace", on="node-2")
    break_gpus(site, "node-1", "node-2")
    site.sweep()

    [saved] = json.loads((site.checkpoints / "train/gpufleet-checkpoint.json").read_text())["files"]
    step = json.loads((site.checkpoints / "train" / saved).read_text())["step"]
    wait_for(lambda: f"Starting from step {step}\n" in slurm.output(training), "training to resume")
    assert slurm.job(training, "NodeList") == "node-3"
    assert "Pausing admissions to low" in story(site, "node-1")
    assert [slurm.job(job, "State") for job in (short, long)] == ["RUNNING"] * 2
    assert "waits for repair" in slurm.output(long)

    (tmp_path / "end").touch()
    wait_for(lambda: slurm.job(short, "State") == "COMPLETED", "the short job to end")
    site.set(wait_for_idle="0s")
    site.sweep("--limit", "!node-3")
    assert (site.state("node-1"), interrupts(site, "node-1")) == ("awaiting_approval", [])
    assert partition_state(slurm, "low") == "up"
    assert (site.requests("node-2"), slurm.job(long, "State")) == (["reboot", "interrupt"], "RUNNING")

    approve(site, "node-2", "interrupt", who="grace")
    site.sweep("--limit", "node-2")
    wait_for(lambda: slurm.job(long, "State") == "CANCELLED", "the long job to stop")
    [stopped] = interrupts(site, "node-2")
    assert (stopped.actor, stopped.data["jobs"]) == ("grace", [f"job {long} (wrap)"])
    assert 0 < stopped.data["lost_gpu_hours"] < 1


def test_an_old_checkpoint_requeues_nothing_and_a_resume_cancels_the_drain_and_the_pause(slurm, tmp_path):
    site = on_slurm(slurm, tmp_path, low_priority_queues="low")
    manifest = {"token": "an earlier one", "files": {}}
    (site.checkpoints / "gpufleet-checkpoint.json").write_text(json.dumps(manifest))
    comment = f"--comment=gpufleet: checkpoint={site.checkpoints} signal=URG"
    job = slurm.submit("--gres=gpu:1", comment, on="node-1")
    break_gpus(site, "node-1")

    site.sweep("-e", "evacuate_checkpoint_wait=0")
    assert (site.state(), slurm.job(job, "NodeList"), partition_state(slurm, "low")) == ("evacuating", "node-1", "down")

    slurm.resume("node-1")
    site.sweep("--limit", "node-1")
    assert "cancelled" in site.holds()["conflict"]
    assert (slurm.job(job, "NodeList"), partition_state(slurm, "low")) == ("node-1", "up")
    assert "gpufleet" not in slurm.job(job, "admin_comment")


def test_jobs_stay_off_until_validation_an_administrators_drain_stays_and_a_late_job_stops_a_reboot(slurm, tmp_path):
    def resume_and_submit():
        slurm.resume("node-3")
        return slurm.submit("--nodelist=node-3")

    site = on_slurm(slurm, tmp_path, **UNATTENDED)
    slurm.drain("node-2", "DIMM swap on Friday")
    break_gpus(site, *slurm.nodes)
    with just_before_its_repair(site.hardware["node-3"], resume_and_submit):
        site.sweep("-e", "reboot_wait=0")
    assert [host.boots for host in site.hardware.values()] == [1, 1, 0]
    assert "conflict" in site.holds("node-3")

    waiting = slurm.enqueue("--nodelist=node-1")
    slurm.reboot_node("node-1")
    wait_for(lambda: "not_responding" not in slurm.state("node-1"), "node-1 to register")
    assert slurm.job(waiting, "State") == "PENDING"

    site.sweep()
    assert [site.state(host) for host in ("node-1", "node-2")] == ["eligible"] * 2
    wait_for(lambda: slurm.job(waiting, "State") == "RUNNING", "the job to start")
    assert ("drain" in slurm.state("node-2"), slurm.node("node-2", "Reason")) == (True, "DIMM swap on Friday")
    assert site.hardware["node-3"].boots == 0
