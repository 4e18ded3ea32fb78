"""The example job's Kubernetes half. test_slurm.py runs its Slurm half."""

import json
import sys
from pathlib import Path

import pytest

from tests.lab.processes import Process, run, wait_for

pytestmark = pytest.mark.lab

EXAMPLE = Path(__file__).parents[2] / "examples/checkpointing"


def test_the_manifest_is_valid_and_its_pod_takes_checkpoint_requests(cluster, kubernetes):
    cluster.kubectl("create", "--filename", EXAMPLE / "job.yml")
    (pod,) = wait_for(cluster.pods, "the job's pod")
    # The lab has no volumes, so the scheduler would never place it.
    binding = {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": "a"}}
    cluster.send("POST", "/api/v1/namespaces/default/bindings", binding)

    (work,) = kubernetes.survey(["a"])["a"].work
    assert (work.kind, work.checkpoint, work.local_data) == ("checkpointable", "/mnt/checkpoints/train", "")
    kubernetes.request_checkpoint("a", work, "token-1")
    (pod,) = cluster.pods()
    (item,) = next(volume["downwardAPI"]["items"] for volume in pod["spec"]["volumes"] if "downwardAPI" in volume)
    assert pod["metadata"]["annotations"][item["fieldRef"]["fieldPath"].split("'")[1]] == "token-1"


def test_training_answers_a_request_file_and_resumes(tmp_path):
    request, manifest = tmp_path / "request", tmp_path / "run/gpufleet-checkpoint.json"
    request.write_text("token-1")
    train = [sys.executable, EXAMPLE / "train.py", manifest.parent, "--request-file", request]
    with Process(train, tmp_path / "log") as training:
        training.wait_until(manifest.exists, "the checkpoint")

    assert json.loads(manifest.read_text())["token"] == "token-1"
    assert run(*train, "--steps=1") == "Starting from step 1\n"
