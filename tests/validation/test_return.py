"""On real schedulers, an ordinary job waits for the host from its quarantine to the end of its probation."""

import time

import pytest

from tests.lab.kubernetes import is_ready
from tests.lab.processes import wait_for
from tests.site import ROOT, UNATTENDED
from tests.validation.rig import fleet, results

pytestmark = pytest.mark.lab

CANARIES = "/api/v1/namespaces/gpufleet-canary/pods"
POLICY = {**UNATTENDED, "probation": "1h", "suites": {"repair": "pause"}, "test_commands": {"pause": ["pause"]}}
A_SCHEDULING_PASS = 1.2


def broken_site(folder, variables, gpus, **policy):
    site = fleet(folder, [""], gpus, variables=variables, **POLICY, **policy)
    site.hardware["node-1"].xid(79)
    site.hardware["node-1"].add_command("pause", ': >"$0.on"; while [ -e "$0.on" ]; do /bin/sleep 0.1; done')
    return site


def sweep_with_a_job_waiting(site, submit, during_the_canary):
    """The job is submitted in the middle of the validation's tests."""
    testing = site.hardware["node-1"].folder / "bin/pause.on"
    with site.start("ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep") as sweep:
        try:
            wait_for(testing.exists, "the validation", 200)
            job = submit()
            time.sleep(A_SCHEDULING_PASS)
        finally:
            testing.unlink(missing_ok=True)
        during_the_canary()
        output = sweep.communicate()
    assert sweep.returncode == 0, output
    assert [(each["test"], each["verdict"]) for each in results(site, "node-1")] == [("canary", "pass")]
    assert (site.state(), list(site.holds())) == ("restored", ["probation"])
    return job


def end_probation(site):
    site.set(probation="1s")
    site.sweep()
    assert site.state() == "eligible"


def test_on_kubernetes(tmp_path, cluster):
    cluster.kubectl("apply", "--validate=false", "-f", ROOT / "deploy/rbac-canary.yml")
    cluster.add_node("node-1", gpus=2)
    site = broken_site(tmp_path, cluster.variables, 2, canary_command="train", canary_image="cuda")

    def play_the_kubelet():
        wait_for(lambda: any("nodeName" in pod["spec"] for pod in cluster.items(CANARIES)), "the canary", 200)
        [pod] = cluster.items(CANARIES)
        cluster.send("PATCH", f"{CANARIES}/{pod['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})

    sweep_with_a_job_waiting(site, lambda: cluster.create_pod("ordinary", gpus=1), play_the_kubelet)

    tolerations = [{"key": "gpufleet.io/probation", "operator": "Exists"}]
    assert cluster.run_pod("low", gpus=1, tolerations=tolerations) == "node-1"
    assert "nodeName" not in cluster.pod("ordinary")["spec"]
    end_probation(site)
    wait_for(lambda: is_ready(cluster.pod("ordinary")), "the ordinary pod")


def test_on_slurm(tmp_path, slurm):
    site = broken_site(tmp_path, slurm.variables, 4, canary_command="sleep 1", probation_users="nobody")
    here = ("--nodelist=node-1", "--gres=gpu:1")

    ordinary = sweep_with_a_job_waiting(site, lambda: slurm.enqueue(*here), lambda: None)

    slurm.submit(*here, "--uid=nobody", "--chdir=/", "--output=/dev/null")
    assert slurm.job(ordinary, "State") == "PENDING"
    end_probation(site)
    wait_for(lambda: slurm.job(ordinary, "State") == "RUNNING", "the ordinary job")
    assert "ReservationName" not in slurm.run("scontrol", "show", "reservations")
