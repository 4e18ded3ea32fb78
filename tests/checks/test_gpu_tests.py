import json
import subprocess
import sys
from pathlib import Path

import pytest

from gpufleet.standin.cuda.gpu import RATES
from tests.checks.modules import call, create_host, finish, results, start, verdicts
from tests.lab.processes import wait_for

ALL = ("execution", "memory", "bandwidth", "gemm", "peer_to_peer")
FIRST, SECOND = "0000:18:00", "0000:2a:00"


@pytest.fixture
def big_host(tmp_path):
    return create_host(tmp_path / "big", gpus=4, ports=0)


def not_passed(found):
    return {(each["test"], each["device"]): each["verdict"] for each in found if each["verdict"] != "pass"}


def speeds(found, device):
    metrics = (pair for each in found if each["device"] == device for pair in each["metrics"].items())
    return {name: value for name, value in metrics if name.endswith(("GBps", "TFLOPS"))}


def test_ansible_runs_the_default_suite(host):
    command = [Path(sys.executable).with_name("ansible"), "localhost", "-e", json.dumps(host.variables)]
    command += ["-m", "gpufleet.repair.health_tests", "-a", f"root={host.root}"]
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True).stdout
    found = json.loads(output.partition("=>")[2])["tests"]
    expected = [(test, device, "pass") for test in ("execution", "memory") for device in (FIRST, SECOND)]
    assert [(each["test"], each["device"], each["verdict"]) for each in found] == expected


def test_speeds_are_those_of_the_hardware(big_host):
    big_host.set_gpu(1, speed=0.92)
    found = results(big_host, *ALL)
    assert verdicts(found) == ["pass"] * 20
    sound = {
        "memory_GBps": RATES["memory"] / 1e9,
        "host_to_device_GBps": RATES["host"] / 1e9,
        "device_to_host_GBps": RATES["host"] / 1e9,
        "gemm_TFLOPS": RATES["gemm"] / 1e12,
        "peer_GBps": RATES["peer"] / 1e9,
    }
    slow_link = {"slowest_peer_GBps": 0.92 * sound["peer_GBps"]}
    assert speeds(found, FIRST) == pytest.approx({**sound, **slow_link})
    assert speeds(found, SECOND) == pytest.approx({**{name: 0.92 * rate for name, rate in sound.items()}, **slow_link})


FAULTS = {
    "one flipped bit": ({"flipped_bit": True}, ["memory", "bandwidth", "gemm", "peer_to_peer"]),
    "wrong arithmetic": ({"miscalculates": True}, ["execution", "gemm"]),
    "wrong arithmetic before BF16": ({"miscalculates": True, "generation": 7}, ["execution", "gemm"]),
    "a bad link": ({"corrupts_peer_copies": True}, ["peer_to_peer"]),
    "no links": ({"peer_access": False}, ["peer_to_peer"]),
    "kernels crash": ({"launch_error": True}, ALL),
    "uncorrectable ECC": ({"launch_error": 214}, ALL),
    "a sound GPU without BF16": ({"generation": 7}, []),
}


@pytest.mark.parametrize(("fault", "failing"), FAULTS.values(), ids=list(FAULTS))
def test_a_fault_fails_its_own_gpu_only(big_host, fault, failing):
    big_host.set_gpu(1, **fault)
    assert not_passed(results(big_host, *ALL)) == {(test, SECOND): "fail" for test in failing}


def test_the_flipped_bit_is_named(host):
    host.set_gpu(0, flipped_bit=True)
    first, _ = results(host, "memory")
    assert first["metrics"] == {"wrong_words": 1}
    assert int(first["detail"].split()[-1].rstrip("."), 16).bit_count() == 1


def test_an_intermittent_fault_shows_when_the_test_is_repeated(host):
    host.set_gpu(0, flipped_bit=True, one_run_in=3)
    assert [results(host, "memory")[0]["verdict"] for _ in range(3)] == ["pass", "pass", "fail"]


def test_a_hang_fails_that_test_and_spares_the_other_gpu(host):
    host.set_gpu(0, cuda_hangs="cuMemcpyDtoHAsync_v2")  # While it has the bus to itself.
    found = results(host, "execution", "bandwidth", "gemm", "peer_to_peer", deadline=6)
    assert not_passed(found) == {
        ("bandwidth", FIRST): "fail",
        ("gemm", FIRST): "error",
        ("peer_to_peer", FIRST): "error",
        ("peer_to_peer", SECOND): "error",
    }
    assert "hung" in found[2]["detail"]


def test_a_hung_copy_names_its_pair(big_host):
    big_host.set_gpu(1, cuda_hangs="cuMemcpyPeerAsync")
    assert verdicts(results(big_host, "peer_to_peer", deadline=4)) == ["fail", "fail", "error", "error"]


def test_a_hung_driver_fails(host):
    host.hang_nvml("Init")
    assert verdicts(results(host, "execution", "memory", deadline=0.5)) == ["fail", "fail"]


NOT_RUN = {
    "no driver": (lambda host: host.set_nvml(installed=False), "libnvidia-ml"),
    "no libcuda": (lambda host: host.set_nvml(cuda=False), "libcuda"),
    "a job holds the GPU": (lambda host: host.start_process(gpus=[0]), "left alone"),
    "an MPS client holds it": (lambda host: host.start_process(gpus=[0], mps=True), "left alone"),
    "its memory is taken": (lambda host: host.set_gpu(0, memory_in_use=0.8), "20%"),
    "it is unavailable": (lambda host: host.set_gpu(0, launch_error=46), "busy"),
    "it is lost": (lambda host: host.set_gpu(0, lost=True), "lost"),
    "MIG has no instance": (lambda host: host.set_gpu(0, mig=True, mig_instances=0), "no instance"),
}


@pytest.mark.parametrize(("change", "words"), NOT_RUN.values(), ids=list(NOT_RUN))
def test_what_did_not_run_is_an_error(host, change, words):
    change(host)
    first = results(host, "memory")[0]
    assert first["verdict"] == "error"
    assert words in first["detail"]


def test_a_missing_gpu_is_an_error_though_the_rest_pass(host):
    host.remove_gpu(1)
    found = results(host, "execution", "peer_to_peer", expected_gpus=2)
    assert verdicts(found) == ["error", "pass", "error", "pass"]
    assert found[0]["detail"] == "Only 1 of the 2 expected GPUs are visible."


def test_only_the_named_gpus_are_tested(host):
    host.set_gpu(0, cuda_hangs=True)
    found = results(host, "execution", gpus=[host.gpu(1)["uuid"].upper(), "GPU-gone"])
    assert [(each["device"], each["verdict"]) for each in found] == [("", "error"), (SECOND, "pass")]


def test_mig_instances_count_as_their_gpu_and_give_no_speeds(host):
    for gpu in range(2):
        host.set_gpu(gpu, mig=True, flipped_bit=bool(gpu))
    found = results(host, "gemm", "peer_to_peer")
    assert verdicts(found) == ["pass", "fail", "pass", "pass"]
    assert "2 MIG instances" in found[0]["detail"]
    assert not speeds(found, FIRST)


def test_gpus_without_peer_access_by_design_pass(host):
    host.set_gpu(0, peer_access=False)
    assert [(each["verdict"], each["metrics"]) for each in results(host, "peer_to_peer")] == [
        ("pass", {"peers": 0})
    ] * 2


def test_ten_gpus_are_all_paired_though_each_may_have_only_eight_peers_at_once(tmp_path):
    found = results(create_host(tmp_path / "ten", gpus=10, ports=0), "peer_to_peer")
    assert [(each["verdict"], each["metrics"].get("peers")) for each in found] == [("pass", 9)] * 10


@pytest.mark.parametrize("mode", ["plan_only", "_ansible_check_mode"])
def test_planning_names_what_is_missing_and_runs_nothing(host, mode):
    host.set_nvml(cublas=False)
    host.add_command("mine", f": > {host.folder}/ran")
    commands = {"mine": ["mine"], "theirs": ["/opt/absent"]}
    answer = call(host, "health_tests", tests=["memory", "gemm", "dcgm", *commands], commands=commands, **{mode: True})
    assert answer["missing"] == {"gemm": ["libcublas"], "dcgm": ["dcgmi"], "theirs": ["/opt/absent"]}
    assert "tests" not in answer
    assert not (host.folder / "ran").exists()
    assert not (host.root / "run/gpufleet").exists()


def test_a_second_run_is_told_that_the_host_is_busy(host):
    started = host.folder / "started"
    host.add_command("wait", f": > {started}; while [ -e {started} ]; do /bin/sleep 0.05; done")
    first = start(host, "health_tests", tests=["wait"], commands={"wait": ["wait"]}, deadline=60)
    wait_for(started.exists, "the first run to start")
    second = call(host, "health_tests")
    reset = call(host, "reset_gpu", uuids=[host.gpu(0)["uuid"]], boot_id=host.boot_id)
    started.unlink()
    assert verdicts(finish(first)["tests"]) == ["pass"]
    assert second["busy"]
    assert "tests" not in second
    assert "Tests or another reset are running" in reset["msg"]


MISTAKES = {
    "There is no test 'memroy'": {"tests": ["memroy"]},
    "No test is named": {"tests": []},
    "must be a list of arguments": {"commands": {"mine": "check --quick"}},
    "name of a built-in test": {"commands": {"memory": ["true"]}},
    "memory_passes must be above 0": {"memory_passes": 0},
}


@pytest.mark.parametrize(("words", "arguments"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_wrong_request_is_refused(host, words, arguments):
    answer = call(host, "health_tests", **arguments)
    assert answer["failed"]
    assert words in answer["msg"]


@pytest.mark.parametrize("prefix", ["run/nvidia/driver/usr", "home/kubernetes/bin/nvidia"])
def test_a_driver_outside_the_loaders_path_is_used(host, prefix):
    host.move_driver(prefix)
    assert call(host, "health_tests", tests=["execution"], plan_only=True)["missing"] == {}
    assert verdicts(results(host, "execution", "peer_to_peer")) == ["pass"] * 4


def test_an_optional_test_whose_library_starts_on_no_gpu_is_left_out(host):
    def gemm(optional):
        return verdicts(
            each for each in results(host, "execution", "gemm", optional=optional) if each["test"] == "gemm"
        )

    host.set_gpu(0, cublas_too_new=True)
    assert gemm(["gemm"]) == ["error", "pass"]
    host.set_gpu(1, cublas_too_new=True)
    assert (gemm(["gemm"]), gemm([])) == ([], ["error", "error"])


def test_on_an_open_host_the_test_gives_way_to_a_job_and_not_to_a_daemon(host):
    how = {"tests": ["execution"], "give_way": True, "daemons": ["nv-hostengine"]}
    host.start_process("nv-hostengine", computing=False)
    host.set_gpu(1, miscalculates=True)
    assert verdicts(call(host, "health_tests", **how)["tests"]) == ["pass", "fail"]
    host.set_gpu(0, cuda_hangs=True, one_run_in=2)
    (started := host.folder / f"runs-{host.gpu(0)['uuid']}").write_text(".")
    running = start(host, "health_tests", **how)
    wait_for(lambda: started.read_text() == "..", "the test to start")
    pid = host.start_process("train", computing=False)
    assert [(each["verdict"], each["detail"]) for each in finish(running)["tests"]] == [
        ("error", f"It gave way to train (pid {pid}).")
    ]


@pytest.mark.parametrize("mode", [{"compute_mode": 3}, {"errors": {"ComputeMode": 999}}], ids=["exclusive", "unknown"])
def test_on_an_open_host_a_gpu_that_admits_one_process_is_not_taken(host, mode):
    host.set_gpu(1, miscalculates=True, **mode)
    (only,) = results(host, "execution", give_way=True)
    assert (only["verdict"], "compute mode" in only["detail"]) == ("error", True)
