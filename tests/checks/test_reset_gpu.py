import pytest

from tests.checks.modules import call, results, verdicts

POD = "0b1c2d3e-0000-4000-8000-000000000001"


@pytest.fixture
def systemctl(host):
    """Returns what it was told to do. The unit `idle` is not running, and `stubborn` does not start."""
    log = host.folder / "systemctl.log"
    log.touch()
    script = f"""
        case "$*" in is-active*idle) exit 3;; is-active*) exit 0;; esac
        echo "$1 $3" >> {log}
        [ "$1 $3" != "start stubborn" ]
    """
    host.add_command("systemctl", script)
    return lambda: log.read_text().splitlines()


def reset(host, **arguments):
    return call(host, "reset_gpu", **{"uuids": [host.gpu(0)["uuid"]], "boot_id": host.boot_id, **arguments})


def test_a_reset_cures_that_gpu_and_puts_everything_back(host, systemctl):
    host.set_gpu(0, flipped_bit=True, flags=["remap_pending"])
    host.set_gpu(1, flipped_bit=True)
    host.start_process("nvidia-persistenced", gpus=[0, 1], computing=False)
    answer = reset(host, stop_services=["dcgm", "idle", "exporter"])
    assert answer["changed"]
    assert not answer.get("failed")
    assert verdicts(results(host, "memory")) == ["pass", "fail"]
    assert (host.gpu(0)["flags"], host.gpu(0)["persistence"]) == ([], True)
    assert systemctl() == ["stop dcgm", "stop exporter", "start exporter", "start dcgm"]


def test_a_lasting_fault_survives_and_persistence_stays_off(host):
    host.set_gpu(0, lasting=True, flipped_bit=True, persistence=False)
    assert reset(host)["changed"]
    assert verdicts(results(host, "memory")) == ["fail", "pass"]
    assert not host.gpu(0)["persistence"]


REFUSALS = {
    "has rebooted": (lambda host: None, {"boot_id": "an-earlier-one"}),
    "by its UUID": (lambda host: None, {"uuids": []}),
    "starts with GPU-": (lambda host: None, {"uuids": ["0"]}),
    "no such GPU": (lambda host: None, {"uuids": ["GPU-other"]}),
    "'train' (pid 4001": (lambda host: host.start_process("train"), {}),
    "fallen off the bus": (lambda host: host.set_gpu(0, lost=True), {}),
    "nvidia-smi is not on the PATH": (lambda host: (host.folder / "bin/nvidia-smi").unlink(), {}),
    "cannot be read": (lambda host: host.add_command("nvidia-smi", "echo rubbish"), {}),
}


@pytest.mark.parametrize("words", REFUSALS)
def test_refusal(host, words):
    change, arguments = REFUSALS[words]
    change(host)
    answer = reset(host, **arguments)
    assert (answer["failed"], answer["changed"], answer["attempted"]) == (True, False, False)
    assert words in answer["msg"]
    assert "resets" not in host.state


def test_no_service_is_stopped_under_a_pod(host, systemctl):
    host.start_process("train", pod=POD)
    assert [each["workload"] for each in reset(host, stop_services=["containerd"])["holders"]] == [POD]
    assert systemctl() == []


def test_work_on_another_gpu_is_no_obstacle(host):
    host.start_process(gpus=[1])
    assert not reset(host).get("failed")
    assert host.state["resets"] == [[host.gpu(0)["uuid"]]]


@pytest.mark.parametrize(("links", "count"), [(6, 2), (0, 1)])
def test_before_ampere_nvlink_peers_are_reset_together(host, links, count):
    for gpu in range(2):
        host.set_gpu(gpu, architecture="Volta", nvlinks=links)
    covered = reset(host)["uuids"]
    assert host.state["resets"] == [covered]
    assert len(covered) == count


@pytest.mark.parametrize(("manager", "count"), [("runs", 1), ("is stopped for the reset", 2)])
def test_on_ampere_with_nvswitches_one_gpu_alone_needs_the_fabric_manager(host, manager, count):
    host.set_nvswitches(6)
    for gpu in range(2):
        host.set_gpu(gpu, architecture="Ampere")
    pid = host.start_process("nv-fabricmanager", gpus=[0, 1], computing=False)
    host.add_command("systemctl", f'[ "$1" != stop ] || {host.folder}/bin/kill {pid}')
    answer = reset(host, stop_services=[] if manager == "runs" else ["nvidia-fabricmanager"])
    assert not answer.get("failed"), answer["msg"]
    assert [len(uuids) for uuids in host.state["resets"]] == [count]


def test_a_gpu_whose_mig_instances_the_reset_destroyed_does_not_pass(host):
    host.set_gpu(0, mig=True)
    assert not reset(host).get("failed")
    assert verdicts(results(host, "execution")) == ["error", "pass"]


def test_a_display_driver_that_blocks_the_reset_is_named(host):
    host.set_gpu(0, reset_status=255)
    (parameters := host.root / "sys/module/nvidia_drm/parameters").mkdir(parents=True)
    (parameters / "modeset").write_text("Y\n")
    assert "nvidia_drm" in reset(host)["msg"]


@pytest.mark.parametrize(
    ("fault", "deadline", "words"),
    [({"reset_status": 3}, 60, "does not offer"), ({"reset_hangs": True}, 4, "no answer")],
)
def test_a_failed_reset_still_puts_everything_back(host, systemctl, fault, deadline, words):
    host.set_gpu(0, **fault)
    answer = reset(host, stop_services=["dcgm"], deadline=deadline)
    assert (answer["failed"], answer["attempted"]) == (True, True)
    assert words in answer["msg"]
    assert host.gpu(0)["persistence"]
    assert systemctl() == ["stop dcgm", "start dcgm"]


def test_a_service_that_does_not_come_back_is_reported(host, systemctl):
    answer = reset(host, stop_services=["dcgm", "stubborn"])
    assert answer["failed"]
    assert "systemctl start -- stubborn" in answer["msg"]
    assert systemctl()[-1] == "start dcgm"


def test_check_mode_changes_nothing(host, systemctl):
    before = host.state
    assert reset(host, stop_services=["dcgm"], _ansible_check_mode=True)["changed"]
    assert (host.state, systemctl()) == (before, [])


def test_the_gpu_operators_nvidia_smi_is_found(host):
    host.move_driver("run/nvidia/driver/usr")
    host.set_gpu(0, flags=["remap_pending"])
    assert not reset(host).get("failed")
    assert host.gpu(0)["flags"] == []
