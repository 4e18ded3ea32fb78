"""What lasts inside an AWX job, who its user is, and what it hands on."""

import json
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils import awx
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.location import Location
from tests.site import Site

POSTGRESQL = "postgresql://gpufleet@db.example.org/fleet"
POD = "/var/lib/kubelet/pods/7d1c/volumes"
MOUNTS = f"""\
700 600 0:60 / / rw,relatime - overlay overlay rw,lowerdir=/l
701 700 8:1 /tmp/awx_7_x /runner rw - xfs /dev/sda1 rw
702 700 0:61 / /vol/nfs rw shared:4 master:2 - nfs4 filer:/gpufleet rw
703 702 0:62 / /vol/nfs/scratch rw - tmpfs tmpfs rw
704 700 8:1 /srv/logs /vol/host\\040path rw - xfs /dev/sda1 rw
705 700 8:1 {POD}/kubernetes.io~empty-dir/logs /vol/empty rw - xfs /dev/sda1 rw
706 700 0:63 / /vol/overlay rw - overlay overlay rw,lowerdir=/srv
707 700 8:1 /var/lib/containers/storage/volumes/{"a1" * 32}/_data /vol/anonymous rw - xfs /dev/sda1 rw
708 700 8:1 /var/lib/containers/storage/volumes/gpufleet/_data /vol/named rw - xfs /dev/sda1 rw
709 700 8:2 / /vol/hidden rw - ext4 /dev/sda2 rw
710 709 0:64 / /vol/hidden rw - tmpfs  rw
"""
FOLDERS = {
    "/vol/nfs/logs": "",
    "/vol/host path/logs": "",
    "/vol/named": "",
    "/var/lib/gpufleet": "the container's own disk",
    "/vol/nfs-2": "the container's own disk",
    "/vol/nfs/../logs": "the container's own disk",
    "/runner/artifacts": "the job's own folder",
    "/vol/nfs/scratch/logs": "temporary mount",
    "/vol/overlay/logs": "temporary mount",
    "/vol/hidden/logs": "temporary mount",
    "/vol/empty/logs": "ends with the container",
    "/vol/anonymous": "ends with the container",
}


@pytest.fixture
def job(tmp_path, monkeypatch):
    (tmp_path / "mountinfo").write_text(MOUNTS)
    monkeypatch.setattr(awx, "MOUNTS", tmp_path / "mountinfo")
    monkeypatch.setenv("AWX_PRIVATE_DATA_DIR", "/tmp/awx_7_x")


def refusal(store, *policies):
    policies = [read_policy({f"gpufleet_{name}": value for name, value in policy.items()}) for policy in policies]
    try:
        awx.require_lasting_disk(policies, Location.parse(store))
    except RefusedError as error:
        return str(error)
    return ""


@pytest.mark.usefixtures("job")
@pytest.mark.parametrize(("folder", "why"), FOLDERS.items())
def test_only_a_real_volume_lasts(folder, why):
    for said, setting in (
        (refusal(POSTGRESQL, {"mode": "approve", "log_dir": folder}), "gpufleet_log_dir"),
        (refusal(f"{folder}/store.db", {"mode": "automatic"}), "gpufleet_store"),
    ):
        assert (why in said and setting in said) if why else said == ""


@pytest.mark.usefixtures("job")
def test_observing_needs_no_volume_unless_one_host_does_more():
    assert refusal("/var/store.db", {"mode": "observe"}) == ""
    assert "would vanish" in refusal("/var/store.db", {"mode": "observe"}, {"mode": "approve"})


@pytest.mark.usefixtures("job")
def test_a_link_counts_as_its_target(tmp_path):
    (tmp_path / "logs").symlink_to("/vol/nfs")
    assert refusal(POSTGRESQL, {"mode": "approve", "log_dir": str(tmp_path / "logs")}) == ""


@pytest.mark.usefixtures("job")
@pytest.mark.parametrize(("artifacts", "refused"), [("/runner/artifacts/1", True), ("/tmp/x/artifacts/1", False)])
def test_ansible_runner_without_awx_counts_only_in_a_container(monkeypatch, artifacts, refused):
    monkeypatch.delenv("AWX_PRIVATE_DATA_DIR")
    monkeypatch.setenv("AWX_ISOLATED_DATA_DIR", artifacts)
    assert bool(refusal("/var/store.db", {"mode": "approve"})) is refused


def launch(how, workflow=None):
    return {"tower_user_name": "on-call", "tower_job_launch_type": how, "tower_workflow_job_launch_type": workflow}


@pytest.mark.parametrize("variables", [launch("manual"), launch("relaunch"), launch("workflow", "manual")])
def test_the_person_is_the_user_who_launched_the_job(variables):
    assert awx.launcher(variables).name == "on-call"


@pytest.mark.parametrize(
    "variables",
    [
        *map(launch, ("scheduled", "webhook", "callback")),
        launch("scheduled", "manual"),
        launch("workflow", "scheduled"),
        launch("workflow", "workflow"),
        {"tower_job_launch_type": "manual"},
        {"tower_job_launch_type": "scheduled", "awx_job_launch_type": "manual", "awx_user_name": "on-call"},
    ],
)
def test_a_name_that_awx_did_not_set_is_nobody(variables):
    with pytest.raises(RefusedError, match="Only a person"):
        awx.launcher(variables)


def test_a_job_does_nothing_with_a_store_that_would_vanish(tmp_path):
    site = Site.standin(tmp_path, 1, mode="approve")
    site.env["AWX_PRIVATE_DATA_DIR"] = str(tmp_path)
    site.host.xid(79)

    assert "would vanish" in site.sweep(status=2).stdout
    order = json.dumps({"order_name": "pause", "order_reason": "Upgrade", **launch("manual")})
    assert "would vanish" in site.playbook("order", "-e", order, status=2).stdout
    assert not site.scheduler.closed("node-1")
    assert not Path(site.variables["gpufleet_store"]).exists()
