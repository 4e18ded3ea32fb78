import subprocess

import pytest

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import detectors
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.waivers import for_the_probe
from ansible_collections.gpufleet.repair.plugins.plugin_utils.preflight_rules import preflight_settings
from tests.checks.modules import call, create_host, results, verdicts
from tests.decisions.rig import ONE, Rig
from tests.detection.rig import probe


def install(host, **policy):
    settings = preflight_settings(DetectionPolicy(host_root=str(host.root), **policy))
    path = host.folder / "preflight"
    answer = call(host, "preflight_program", root=None, path=str(path), python=str(host.python), settings=settings)
    assert answer["changed"], answer
    return path


def preflight(program, *options, **environment):
    done = subprocess.run([program, *options], env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stderr, done.stderr
    return done.returncode, done.stdout + done.stderr


def reports(host):
    return [(each["fault"], each["device"]) for each in detectors.collect(host.root)["reports"]]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    host = create_host(tmp_path_factory.mktemp("preflight") / "node-1", gpus=2)
    return host, install(host, probe_deadline="3s")


@pytest.fixture
def host(installed):
    host, _ = installed
    host.boot()
    for report in host.root.glob("run/gpufleet/faults/*"):
        report.unlink()
    return host


@pytest.fixture
def program(installed):
    return installed[1]


MISSES = {
    "a GPU is gone": (lambda host: host.remove_gpu(1), "1 of 2 GPUs"),
    "a GPU is lost": (lambda host: host.set_gpu(1, lost=True), "1 of 2 GPUs"),
    "a remap waits": (lambda host: host.set_gpu(1, flags=["remap_pending"]), "row remap"),
    "the driver asks for a reset": (lambda host: host.set_gpu(1, recovery=1), "needs recovery"),
    "the driver hangs": (lambda host: host.hang_nvml(), "no answer within 9 s"),
    "the driver was upgraded": (lambda host: host.upgrade_driver("999.1"), "version mismatch"),
    "a port is down": (lambda host: host.set_port(1, state="DOWN"), "mlx5_1/1 is DOWN"),
}


@pytest.mark.parametrize(("fault", "said"), MISSES.values(), ids=list(MISSES))
def test_a_miss_is_reported_until_a_later_pass(host, program, fault, said):
    fault(host)
    status, output = preflight(program)
    assert (status, reports(host)) == (1, [("test_failed", "")])
    assert said in output
    host.mend()
    assert (preflight(program)[0], reports(host)) == (0, [])


def test_a_fatal_xid_counts_until_the_host_passes_its_tests(host, program):
    host.xid(13)
    assert preflight(program)[0] == 0
    host.xid(119)
    assert [preflight(program)[0] for _ in range(2)] == [1, 1]
    assert verdicts(results(host, "execution")) == ["pass", "pass"]
    assert preflight(program)[0] == 0
    host.log("nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 23001, Fatal, Link 3 egress")
    assert "SXid" in preflight(program)[1]


def sweep(rig, host):
    """The real probe, with what the store would send it. Returns the faults that then call for quarantine."""
    sent = for_the_probe(rig.records.memories.get(ONE), rig.records.hosts.get(ONE), rig.now)
    evidence = rig.look(ONE)
    evidence.collection.facts = probe(host, DetectionPolicy(host_root=str(host.root)), **sent)
    rig.decide({ONE: evidence})
    return [fault.name for fault in rig.record().live_faults]


def test_a_release_covers_the_events_until_then_and_no_later_one(host, program):
    rig = Rig(first_sweep=False, mode="observe")
    host.xid(119)
    assert sweep(rig, host) == ["gpu_firmware_error"]
    rig.order("release", ONE, "a known bug")
    assert preflight(program)[0] == 1  # The host has not heard of it yet.
    assert (sweep(rig, host), reports(host)) == ([], [])
    host.xid(119)
    assert "gpu_firmware_error" in sweep(rig, host)
    sweep(rig, host)
    assert preflight(program)[0] == 1
    rig.order("release", ONE, "the same bug")
    assert (sweep(rig, host), preflight(program)[0]) == ([], 0)


def test_a_silence_covers_what_it_names_for_as_long_as_it_lasts(host, program):
    rig = Rig(first_sweep=False, mode="observe")
    sweep(rig, host)
    for name in ("xid_119", "rdma_link_down"):
        rig.order("silence", ONE, name, rig.now + 3600, "known")
    sweep(rig, host)
    host.xid(119)
    host.set_port(1, state="DOWN")
    assert preflight(program)[0] == 0
    host.shift_uptime(3600)
    host.xid(48)
    output = preflight(program)[1]
    assert ("is DOWN" in output, "): 48," in output, "): 119," in output) == (True, True, False)


def test_the_policy_decides_what_is_a_miss(tmp_path):
    host = create_host(tmp_path / "node-1", gpus=1)
    lenient = {"gpu_remap_pending": {"severity": "warning"}}
    program = install(
        host,
        xids={13: {"action": "reboot"}, 119: {"action": "none"}},
        faults=lenient,
        expected_rdma_ports=1,
        expected_rdma_rate=400,
    )
    host.xid(119)
    host.set_gpu(0, flags=["remap_pending"])
    host.set_port(1, state="DOWN")
    assert preflight(program)[0] == 0
    host.xid(13)
    host.set_port(0, rate=200)
    status, output = preflight(program)
    assert status == 1
    assert "): 13," in output
    assert "200 of 400 Gb/s" in output


def test_what_cannot_be_read_keeps_the_job_off_and_blames_no_hardware(host, program):
    host.fail_path("/dev/kmsg")
    assert (preflight(program)[0], reports(host)) == (2, [])
    assert preflight(program, "--container")[0] == 0


def test_only_a_pass_on_the_same_gpu_ends_its_miss(host, program):
    host.set_gpu(1, miscalculates=True)
    assert preflight(program, "--execution", SLURM_JOB_GPUS="1")[0] == 1
    status, output = preflight(program, "--execution", SLURM_JOB_GPUS="0")
    assert (status, reports(host)) == (0, [("test_failed", host.gpu(1)["pci"])])
    assert host.gpu(0)["pci"] in output
    host.mend()
    assert (preflight(program, "--execution", NVIDIA_VISIBLE_DEVICES=host.gpu(1)["uuid"])[0], reports(host)) == (0, [])


def swap_minors(host):
    host.set_gpu(0, minor=1)
    host.set_gpu(1, minor=0)


LEFT_ALONE = {
    "the job has no GPU": ({}, None),
    "an image's default": ({"NVIDIA_VISIBLE_DEVICES": "all"}, None),
    "a process uses it": ({"CUDA_VISIBLE_DEVICES": "0"}, lambda host: host.start_process(job="7")),
    "its number may mean another": ({"SLURM_JOB_GPUS": "0"}, swap_minors),
    "numbers count MIG instances": ({"SLURM_JOB_GPUS": "0"}, lambda host: host.set_gpu(1, mig=True)),
}


@pytest.mark.parametrize(("environment", "arrange"), LEFT_ALONE.values(), ids=list(LEFT_ALONE))
def test_a_gpu_that_may_be_another_jobs_is_left_alone(host, program, environment, arrange):
    for gpu in (0, 1):
        host.set_gpu(gpu, miscalculates=True)
    if arrange:
        arrange(host)
    status, output = preflight(program, "--execution", **environment)
    assert status == 0
    assert "execution test: none" in output
