import json
import os
import shutil
import signal
import subprocess
import zipfile
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair import plugins
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.burn_in import control, supervisor
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.lineage import is_ours
from tests.checks.modules import PATHS, call
from tests.lab.processes import wait_for

# A round that says who runs it, and lasts until the test lets it go.
GATE = 'echo $$ >"$1/pid"; until [ -e "$1/open" ]; do /bin/sleep 0.05; done'


class BurnIn:
    def __init__(self, host):
        self.host, self.record = host, control.record_of(host.root, "a")
        host.add_command("gate", GATE)
        self.options = {"run": "a", "duration": 0, "tests": ["gate"], "commands": {"gate": ["gate", str(host.folder)]}}

    def call(self, **options):
        return call(self.host, "burn_in", **{**self.options, **options})

    def begin(self, **options):
        """Start a round that waits, and return the pid of its tool."""
        assert self.call(**options)["running"]
        return self.tool()

    def tool(self):
        pid = self.host.folder / "pid"
        wait_for(lambda: pid.exists() and pid.read_text(), "a round")
        return int(pid.read_text())

    def end(self):
        (self.host.folder / "open").touch()
        wait_for(lambda: self.record.has("ending"), "the burn-in to end")
        return self.call()


@pytest.fixture
def burn_in(host):
    burn_in = BurnIn(host)
    yield burn_in
    (host.folder / "open").touch()
    if burn_in.record.has("request"):
        control.stop(burn_in.record, host.root)


def misses(answer):
    assert not answer["running"]
    return [(each["test"], each["verdict"], each["detail"]) for each in answer["tests"] if each["verdict"] != "pass"]


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_a_sound_host_passes_with_its_speeds_and_is_not_tested_again(burn_in):
    burn_in.host.xid(79, age=60)
    first = burn_in.call(tests=["execution", "gemm"], duration=1)
    last = burn_in.end()
    assert first["changed"]
    assert (last["changed"], misses(last)) == (False, [])
    assert last["elapsed"] >= 1
    assert [each["test"] for each in last["tests"]] == ["execution"] * 2 + ["gemm"] * 2 + ["watch"] * 2
    assert last["tests"][2]["metrics"]["gemm_TFLOPS"] > 0
    assert burn_in.call(state="stopped")["tests"] == last["tests"]


def test_a_fault_in_one_round_of_three_ends_it(burn_in):
    burn_in.host.set_gpu(1, miscalculates=True, one_run_in=3)
    burn_in.call(tests=["execution"], duration=3600)
    answer = burn_in.end()
    assert [miss[:2] for miss in misses(answer)] == [("execution", "fail")]
    assert answer["rounds"] <= 3


def test_the_watch_sees_what_no_test_does(burn_in):
    host = burn_in.host
    host.set_gpu(0, counters={"ecc_corrected": 5, "ecc_uncorrected": 1})
    burn_in.begin(harmless_xids=[13])
    host.set_gpu(0, temperature=88, counters={"ecc_corrected": 7, "ecc_uncorrected": 1})
    host.xid(13, gpu=0)
    host.xid(119, gpu=1)
    hot, faulty = (each for each in burn_in.end()["tests"] if each["test"] == "watch")
    assert hot["verdict"] == "pass"
    assert hot["metrics"] == {"peak_temperature_C": 88, "corrected_ecc_errors": 2, "uncorrected_ecc_errors": 0}
    assert (faulty["verdict"], faulty["device"]) == ("fail", host.gpu(1)["pci"])
    assert "Xid 119" in faulty["detail"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [({"counters": {"ecc_uncorrected": 2}}, "grew by 2"), ({"lost": True}, "stopped answering")],
)
def test_the_watch_fails_a_gpu_that_got_worse(burn_in, fault, said):
    burn_in.begin()
    burn_in.host.set_gpu(1, **fault)
    [(test, verdict, detail)] = misses(burn_in.end())
    assert (test, verdict) == ("watch", "fail")
    assert said in detail


def test_a_log_that_cannot_be_watched_is_no_pass(burn_in):
    burn_in.host.fail_path("/dev/kmsg")
    burn_in.call()
    assert [miss[:2] for miss in misses(burn_in.end())] == [("watch", "error")]


def test_a_reboot_fails_it_for_good(burn_in):
    burn_in.begin()
    burn_in.host.boot()
    for _ in range(2):
        assert misses(burn_in.call()) == [("burn_in", "fail", "The host rebooted or crashed during the burn-in.")]


def test_a_killed_supervisor_fails_it(burn_in):
    leader = os.getsid(burn_in.begin())
    os.kill(leader, signal.SIGKILL)
    wait_for(lambda: is_gone(leader), "the supervisor to die")
    assert misses(burn_in.call()) == [("burn_in", "fail", "The burn-in was cut short, as its process died.")]


def test_it_has_the_gpus_to_itself_until_it_is_stopped(burn_in):
    tool = burn_in.begin()
    assert is_ours(f"/proc/{tool}")
    assert not is_ours(f"/proc/{os.getpid()}")
    assert call(burn_in.host, "health_tests")["busy"]
    assert "burn-in a is still running" in burn_in.call(run="b")["msg"]
    assert [miss[:2] for miss in misses(burn_in.call(state="stopped"))] == [("burn_in", "error")]
    wait_for(lambda: is_gone(tool), "the tool to be killed")
    assert not call(burn_in.host, "health_tests")["busy"]


def test_a_start_after_its_stop_does_nothing(burn_in):
    burn_in.call(state="stopped")
    assert [miss[:2] for miss in misses(burn_in.call())] == [("burn_in", "error")]


def test_under_systemd_it_leaves_the_session_or_does_not_start(burn_in):
    (burn_in.host.root / "run/systemd/system").mkdir(parents=True)
    burn_in.host.add_command("systemd-run", 'echo "No bus for $1" >&2; exit 1')
    assert misses(burn_in.call()) == [("burn_in", "error", "The burn-in could not start: No bus for --scope")]


def test_it_outlives_the_archive_that_brought_it(burn_in, tmp_path):
    payload, source = tmp_path / "payload", Path(plugins.__file__).parent
    payload.mkdir()
    with zipfile.ZipFile(payload / "ansible.zip", "w") as archive:
        for path in [source / "__init__.py", source / "modules/burn_in.py", *source.glob("module_utils/**/*.py")]:
            archive.write(path, "sent" / path.relative_to(source))
        archive.writestr("sent/modules/__init__.py", "")
    paths = [str(payload / "ansible.zip"), PATHS[1]]
    start = f"import sys; sys.path += {paths}; import sent.modules.burn_in as m; m.main()"
    arguments = {"ANSIBLE_MODULE_ARGS": {**burn_in.options, "root": str(burn_in.host.root)}}
    subprocess.run([burn_in.host.python, "-c", start], input=json.dumps(arguments).encode(), cwd=payload, check=True)
    shutil.rmtree(payload)
    assert misses(burn_in.end()) == []


def test_old_runs_are_removed(burn_in):
    for number in range(12):
        record = control.record_of(burn_in.host.root, f"old-{number}")
        control.stop(record, burn_in.host.root)
        os.utime(record.folder, (number, number))
    burn_in.begin()
    kept = {folder.name for folder in burn_in.record.folder.parent.iterdir()}
    assert kept == {"a", *(f"old-{number}" for number in range(5, 12))}


@pytest.mark.parametrize(
    "options", [{"run": "../a"}, {"duration": -1}, {"tests": ["nothing"]}, {"_ansible_check_mode": True}]
)
def test_bad_input_and_check_mode_start_nothing(burn_in, options):
    assert burn_in.call(**options).get("failed", False) == ("_ansible_check_mode" not in options)
    assert not (burn_in.host.root / "var/lib").exists()


def test_days_of_rounds_give_the_median_of_all_and_the_last_failure():
    rounds = supervisor.Rounds()
    for number in range(10_000):
        fine = {"test": "gemm", "device": "a", "verdict": "pass", "detail": "", "metrics": {"gemm_TFLOPS": number}}
        rounds.add([fine, {**fine, "device": "b", "verdict": "fail" if number == 9_999 else "pass"}])
    fine, faulty = rounds.results()
    assert fine["metrics"]["gemm_TFLOPS"] == pytest.approx(5000, rel=0.02)
    assert faulty["verdict"] == "fail"
