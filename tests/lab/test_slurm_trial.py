import time

import pytest

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import detectors
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.trial import connect_trial
from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from tests.lab import slurm as lab
from tests.lab.processes import wait_for
from tests.site import Site

pytestmark = pytest.mark.lab

NODE = "node-1"
A_SCHEDULING_PASS = 1.2
# From the command that holds the given word on, nothing more reaches Slurm, as if the controller had been killed.
DIES_AFTER = 'dead=$1 word=$2; shift 2; [ -e "$dead" ] && exit 1; case "$*" in *$word*) touch "$dead";; esac; exec "$@"'


def trial_of(slurm, command="true", **settings):
    settings = {"canary_command": command, "canary_timeout": "30s", **settings}
    return connect_trial(read_policy(slurm.variables | {f"gpufleet_{key}": value for key, value in settings.items()}))


def reservations(slurm):
    return slurm.run("scontrol", "-o", "show", "reservations").count("ReservationName=")


@pytest.fixture
def scheduler(slurm):
    scheduler = connect(read_policy(slurm.variables))
    assert scheduler.block({NODE: "Xid 79"}) == {}
    return scheduler


def enqueue_as(slurm, user):
    become = ("setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups")
    job = ("--parsable", f"--nodelist={NODE}", "--chdir=/", "--output=/dev/null", "--wrap=sleep 600")
    return slurm.run(*become, "sbatch", *job).strip()


@pytest.fixture
def ordinary(slurm, scheduler):
    """A job that waits for the node throughout. From Slurm 23.11, one of root's could enter any reservation."""
    return enqueue_as(slurm, "daemon")


def test_a_canary_takes_every_gpu_and_no_other_job_lands(slurm, scheduler, ordinary, monkeypatch):
    monkeypatch.setenv("SECRET", "of the controller")
    check = ["sh", "-c", 'test "$SLURMD_NODENAME $CUDA_VISIBLE_DEVICES $SECRET" = "node-1 0,1,2,3 "']
    results = [
        trial_of(slurm, check).canary(NODE, 4),
        trial_of(slurm, "false").canary(NODE, 4),
        trial_of(slurm, "sleep 60", canary_timeout="2s").canary(NODE, 4),
        trial_of(slurm).canary(NODE, 8),
    ]
    assert [each.verdict for each in results] == ["pass", "fail", "error", "error"], results
    view = scheduler.survey([NODE])[NODE]
    assert (view.ours, view.work, slurm.node(NODE, "Reason")) == (True, (), "gpufleet: Xid 79")
    assert (reservations(slurm), slurm.job(ordinary, "State")) == (0, "PENDING")
    scheduler.unblock(NODE)
    wait_for(lambda: slurm.job(ordinary, "State") == "RUNNING", "the ordinary job")


def test_no_job_lands_wherever_the_controller_is_killed(slurm, scheduler, ordinary, tmp_path):
    for step in ("StartTime=now", "sbatch", "State=UNDRAIN", "State=DRAIN", "delete"):
        prefix = ["sh", "-c", DIES_AFTER, "sh", str(tmp_path / step), step, *slurm.variables["gpufleet_slurm_prefix"]]
        trial_of(slurm, slurm_prefix=prefix).canary(NODE, 4)
        assert (tmp_path / step).exists()
        time.sleep(A_SCHEDULING_PASS)
        assert slurm.job(ordinary, "State") == "PENDING", step
        view = scheduler.survey([NODE])[NODE]
        assert (view.closed, view.ours) == (True, True), step
        trial_of(slurm).lift(NODE)
        assert "drain" in slurm.state(NODE), step
        assert (slurm.node(NODE, "Comment"), reservations(slurm)) == ("gpufleet-drained", 0), step


def test_a_canary_is_refused_under_someone_elses_block(slurm, ordinary):
    theirs = ("ReservationName=bios", "Nodes=node-[1-2]", "StartTime=now", "Duration=60", "Users=root", "Flags=MAINT")
    slurm.run("scontrol", "create", "reservation", *theirs)
    assert "maintenance reservation bios" in trial_of(slurm).canary(NODE, 4).detail
    slurm.drain(NODE, "cabling")
    result = trial_of(slurm).canary(NODE, 4)
    assert result.verdict == "error"
    assert "cabling" in result.detail
    assert (slurm.node(NODE, "Reason"), reservations(slurm)) == ("cabling", 1)


def test_a_node_on_probation_takes_only_low_priority_jobs(slurm, scheduler, ordinary):
    trial = trial_of(slurm, probation="1h", probation_users=["bin"])
    low = enqueue_as(slurm, "bin")
    for _ in range(2):
        trial.restrict(NODE)
    assert trial.canary(NODE, 4).verdict == "pass"
    assert slurm.job(low, "State") == "PENDING"
    scheduler.unblock(NODE)
    wait_for(lambda: slurm.job(low, "State") == "RUNNING", "the low-priority job")
    time.sleep(A_SCHEDULING_PASS)
    assert slurm.job(ordinary, "State") == "PENDING"
    for _ in range(2):
        trial.lift(NODE)
    wait_for(lambda: slurm.job(ordinary, "State") == "RUNNING", "the ordinary job")
    assert slurm.job(low, "State") == "RUNNING"


def test_the_installed_prolog_keeps_a_job_off_a_gpu_that_miscalculates(slurm, tmp_path, monkeypatch):
    host, prolog = StandinHost.create(tmp_path / NODE, gpus=slurm.gpus_per_node), tmp_path / "prolog"
    site = Site(tmp_path, {NODE: local_variables(host)})
    inputs = {"path": tmp_path / "sbin/preflight", "python": host.python, "prolog": prolog, "execution": "true"}
    role = {"role": "gpufleet.repair.preflight_install"} | {f"preflight_install_{k}": str(v) for k, v in inputs.items()}
    site.play(roles=[role])
    assert "changed=0" in site.play(roles=[role]).stdout
    monkeypatch.setattr(lab, "SLURM_CONF", f"{lab.SLURM_CONF}Prolog={prolog}\n")
    slurm.reset()

    host.set_gpu(1, miscalculates=True)
    first = slurm.submit(f"--nodelist={NODE}", "--gres=gpu:1", script="echo started; sleep 600")
    wait_for(lambda: slurm.output(first), "the job on the sound GPU")
    second = slurm.enqueue(f"--nodelist={NODE}", "--gres=gpu:1")
    wait_for(lambda: "drain" in slurm.state(NODE) and slurm.job(second, "State") == "PENDING", "the job to be put back")
    assert (slurm.node(NODE, "Reason"), slurm.job(first, "State")) == ("Prolog error", "RUNNING")
    [report] = detectors.collect(host.root)["reports"]
    assert (report["fault"], report["device"]) == ("test_failed", host.gpu(1)["pci"])
    scheduler = connect(read_policy(slurm.variables))
    scheduler.block({NODE: "test_failed"})
    assert scheduler.survey([NODE])[NODE].ours
