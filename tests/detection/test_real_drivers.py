"""What real drivers and adapters do, by their headers and manuals, that a sound H100 does not show."""

import pytest

from gpufleet.standin.host import StandinHost
from tests.detection.rig import Rig

NO_PERMISSION, BLOCKED_BY_CGROUP, DEPRECATED, UNKNOWN = 4, 17, 26, 999


def test_a_driver_without_a_process_list_still_shows_its_gpus_and_their_users(rig, host):
    host.set_nvml(missing=[f"{kind}RunningProcesses" for kind in ("Compute", "Graphics", "MPSCompute")])
    pid = host.start_process(gpus=[1])
    examination = rig.sweep()
    assert (examination.signals, examination.unknown, len(examination.gpus)) == ([], {}, 4)
    assert [tenant.pid for tenant in examination.tenants] == [pid]


def test_a_call_that_a_newer_driver_has_retired_is_no_fault(rig, host):
    host.set_gpu(0, fabric="", errors={"GpuFabricInfo": DEPRECATED, "RetiredPages": DEPRECATED})
    examination = rig.sweep()
    assert (examination.signals, examination.unknown) == ([], {})


@pytest.mark.parametrize("errors", [{"InitWithFlags": BLOCKED_BY_CGROUP}, {"HandleByIndex": NO_PERMISSION}])
def test_gpus_that_the_login_may_not_open_are_unknown_and_no_reason_to_reboot(rig, host, errors):
    host.set_nvml(errors=errors)
    examination = rig.sweep()
    assert (examination.signals, list(examination.unknown)) == ([], ["gpu"])


@pytest.mark.parametrize("silent", [True, False])
def test_a_lost_gpu_is_found_when_the_driver_says_only_unknown_error(rig, host, silent):
    host.set_gpu(1, lost=silent, errors={"HandleByIndex": UNKNOWN})
    assert rig.faults() == [("gpu_off_bus", "0000:2a:00")]


def test_the_nvlink_bridge_of_a_b200_is_no_rdma_port_even_if_a_baseline_has_it(tmp_path):
    rig = Rig(host := StandinHost.create(tmp_path / "b200", gpus=1, ports=4))
    for port in range(3):
        host.set_port(port, rate=100)
    rig.sweep()
    host.set_port(0, pci="0000:05:00.0", vpd="SMDL=SW_MNG")
    host.set_port(1, pci="0000:05:00.1")  # Only some of its functions carry the mark.
    assert rig.faults() == []
    assert list(rig.baseline["rdma"]) == ["mlx5_2/1", "mlx5_3/1"]
