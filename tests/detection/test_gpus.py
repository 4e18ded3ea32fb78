import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.examine import examine
from ansible_collections.gpufleet.repair.plugins.plugin_utils.doctor.host import check_persistence
from gpufleet.standin.facts import healthy_facts
from gpufleet.standin.host import StandinHost
from tests.detection.rig import Rig

FIRST, SECOND, LAST = "0000:18:00", "0000:2a:00", "0000:5d:00"
POD = "0b7e4c1e-9d52-4c1f-8a55-3f1d2b6c7e90"


def verdicts(examination):
    return {(signal.fault, signal.device, signal.xid, signal.action) for signal in examination.signals}


@pytest.mark.parametrize(("gpus", "ports"), [(8, 8), (0, 0)])
def test_built_facts_are_what_the_probes_return(tmp_path, gpus, ports):
    rig = Rig(StandinHost.create(tmp_path / "node-7", gpus=gpus, ports=ports))
    examination = rig.sweep()
    assert rig.facts == healthy_facts("node-7", gpus, ports, uptime=rig.facts["uptime"])
    assert (examination.signals, examination.unknown, len(examination.gpus)) == ([], {}, gpus)
    assert examination.absent == ({} if gpus else {"gpu": "no NVIDIA driver is installed", "rdma": "no RDMA adapter"})


def test_a_missing_gpu_stays_missing_until_the_policy_lets_it_go(rig, host):
    rig.sweep()
    uuid = host.gpu(3)["uuid"]
    with host.on_boot():
        host.remove_gpu(3)
    host.boot()
    for _ in range(2):
        examination = rig.sweep()
        assert [(s.fault, s.device, s.details["uuid"]) for s in examination.signals] == [("gpu_missing", LAST, uuid)]
        assert len(examination.gpus) == 4
    rig.settings = {"expected_gpus": 3}
    examination = rig.sweep()
    assert (examination.signals, len(examination.gpus)) == ([], 3)


def test_a_first_sweep_misses_gpus_by_the_policy(rig):
    rig.settings = {"expected_gpus": 8}
    assert [signal.summary for signal in rig.sweep().signals] == ["Not every GPU is there: the host has 4 of 8 GPUs."]


def test_a_first_sweep_finds_a_gpu_that_is_already_lost(rig, host):
    host.set_gpu(1, lost=True)
    assert rig.faults() == [("gpu_off_bus", SECOND)]
    host.boot()
    assert rig.faults() == []


def test_every_gpu_gone_is_not_a_host_without_gpus(rig, host):
    rig.sweep()
    for index in range(4):
        host.remove_gpu(index)
    host.set_nvml(errors={"InitWithFlags": 9})
    assert [fault for fault, _ in rig.faults()] == ["gpu_missing"] * 4


def test_gpus_whose_library_cannot_be_found_are_unknown(rig, host):
    host.set_nvml(installed=False)
    examination = rig.sweep()
    assert (examination.signals, examination.unknown) == ([], {"gpu": "no NVIDIA driver is installed"})
    assert "gpu" not in rig.answered(examination)


def test_f18_a_swap_is_a_change_and_brings_no_history(rig, host):
    rig.sweep()
    host.swap_gpu(1)
    host.set_gpu(1, counters={"ecc_uncorrected": 3})
    examination = rig.sweep()
    assert (examination.signals, examination.changes) == ([], [f"GPU {SECOND} was replaced"])
    assert examination.gpus[1].serial == host.gpu(1)["serial"]


def test_renumbered_addresses_are_not_missing_gpus(rig, host):
    rig.sweep()
    for index in range(4):
        host.set_gpu(index, pci=f"0001:{index:02x}:00")
    examination = rig.sweep()
    assert (examination.signals, examination.changes, len(examination.gpus)) == ([], [], 4)


def test_a_gpu_handed_to_a_vm_is_not_missing(rig, host):
    rig.sweep()
    host.set_gpu(1, driver="vfio-pci")
    assert rig.faults() == []


def test_a_first_sweep_compares_nvlinks_with_the_neighbours(rig, host):
    host.set_gpu(0, nvlinks=0, fabric="")  # A card with no bridge.
    host.set_gpu(1, nvlinks=16)
    assert rig.faults() == [("nvlink_down", SECOND)]


def test_a_narrow_link_stays_faulty_once_the_work_has_left(rig, host):
    host.set_gpu(1, pcie_width=8, utilization=99)
    rig.sweep()
    host.set_gpu(1, utilization=0)
    assert rig.faults() == [("gpu_pcie_narrow", SECOND)]
    host.set_gpu(1, pcie_width=16)
    assert rig.faults() == []


@pytest.mark.parametrize("slots", [(0, 1, 2, 3), (0, 1)])
def test_slots_built_with_fewer_lanes_only_warn_until_they_lose_more(rig, host, slots):
    for slot in slots:
        host.set_gpu(slot, pcie_width=8, utilization=99)
    assert [(s.fault, s.severity) for s in rig.sweep().signals] == [("gpu_pcie_limited", "warning")] * len(slots)
    host.set_gpu(1, pcie_width=4)
    assert [each for each in rig.faults() if each[0] == "gpu_pcie_narrow"] == [("gpu_pcie_narrow", SECOND)]


def test_a_driver_that_is_slow_to_start_does_not_hang(rig, host):
    rig.settings = {"probe_deadline": "3s"}
    host.set_nvml(start_seconds=3.5)
    examination = rig.sweep()
    assert (examination.signals, "gpu" in rig.answered(examination)) == ([], True)


def test_doctor_asks_for_persistence_mode(rig, host):
    rig.sweep()
    assert list(check_persistence(rig.facts["probes"])) == []
    host.set_gpu(1, persistence=False)
    rig.sweep()
    (finding,) = check_persistence(rig.facts["probes"])
    assert "nvidia-persistenced" in finding.fix


def test_the_driver_can_ask_for_a_reboot(rig, host):
    host.set_gpu(0, recovery=2)
    assert verdicts(rig.sweep()) == {("gpu_recovery_needed", FIRST, None, "reboot")}


def test_all_that_follows_xid_79_keeps_its_name(rig, host):
    rig.sweep()
    host.xid(79)
    host.set_gpu(0, lost=True)
    for neighbour in (1, 2, 3):
        host.set_gpu(neighbour, nvlinks=12, recovery=2)
    for after in (60, 7200):
        assert verdicts(rig.sweep(after)) == {("gpu_off_bus", FIRST, 79, "reboot")}


def test_a_hang_after_xid_79_is_the_same_fault(rig, host):
    rig.settings = {"probe_deadline": "2s"}
    host.xid(79)
    host.hang_nvml()
    assert verdicts(rig.sweep()) == {("gpu_off_bus", FIRST, 79, "reboot")}


def test_a_cured_xid_does_not_name_a_later_fault(rig, host):
    host.xid(48)
    host.set_gpu(0, flags=["remap_pending"], recovery=1)
    assert verdicts(rig.sweep()) == {("gpu_memory_error", FIRST, 48, "reset_gpu")}
    host.mend()
    assert rig.faults(after=900) == []
    host.set_gpu(0, recovery=1)
    assert verdicts(rig.sweep()) == {("gpu_recovery_needed", FIRST, None, "reset_gpu")}


def test_f1_a_contained_error_and_its_traces_keep_the_host_in_service(rig, host):
    rig.sweep()
    host.xid(94)
    host.set_gpu(0, flags=["remap_pending"], counters={"ecc_uncorrected": 1})
    for after in (60, 1200):
        assert {(s.fault, s.severity) for s in rig.sweep(after).signals} == {("gpu_contained_error", "warning")}


def test_f1_what_the_site_says_of_an_xid_wins_over_its_class(rig, host):
    rig.settings = {"xids": {"Xid 95": {"action": "Reboot"}}, "faults": {"gpu_memory_error": {"action": "service"}}}
    host.xid(95, gpu=0)
    host.xid(48, gpu=1)
    assert verdicts(rig.sweep()) == {
        ("gpu_memory_error", FIRST, 95, "reboot"),
        ("gpu_memory_error", SECOND, 48, "service"),
    }


def test_f7_an_xid_in_a_mig_slice_belongs_to_the_physical_gpu(rig, host):
    rig.settings = {"rack": "r4"}
    host.set_gpu(1, mig=True)
    in_pod = host.start_process("serve", gpus=[1], pod=POD)
    in_job = host.start_process("a) b (c", gpus=[2], job="4711", mps=True, uid=54321)
    host.start_process("nvidia-persistenced", gpus=range(4), computing=False)
    host.start_process("nvidia-cuda-mps-server", gpus=[2])
    host.log(f"NVRM: Xid (PCI:{SECOND} GPU-I:05): 95, pid={in_pod}, Uncontained: FBHUB. RST: Yes, D-RST: No")
    examination = rig.sweep()
    (signal,) = examination.signals
    assert (signal.device, signal.details["serial"], signal.domains) == (SECOND, host.gpu(1)["serial"], ("rack:r4",))
    assert len(examination.gpus) == 4
    assert [(t.pid, t.name, t.user, t.gpus, t.workload) for t in examination.tenants] == [
        (in_pod, "serve", "root", (SECOND,), POD),
        (in_job, "a) b (c", "54321", ("0000:3a:00",), "4711"),
    ]
    assert [tenant.sharing for tenant in examination.tenants] == ["mig", "mps"]


def test_a_driver_rollout_is_named_while_it_breaks_nvml(rig, host):
    rig.sweep()
    host.upgrade_driver("580.65.06")
    examination = rig.sweep()
    assert verdicts(examination) == {("driver_mismatch", "", None, "reboot")}
    assert examination.changes == ["driver library changed from 570.148.08 to 580.65.06"]
    host.boot()
    examination = rig.sweep()
    assert (examination.signals, examination.changes) == ([], ["driver changed from 570.148.08 to 580.65.06"])


def test_a_failed_call_does_not_make_old_errors_look_new(rig, host):
    host.set_gpu(0, counters={"ecc_uncorrected": 5})
    rig.sweep()
    host.set_gpu(0, errors={"TotalEccErrors": 999})
    assert "gpu" in rig.sweep().unknown
    host.set_gpu(0, errors={})
    assert rig.faults() == []


def test_the_same_facts_twice_change_nothing(rig, host):
    rig.sweep()
    host.xid(13)
    host.set_port(0, counters={"link_downed": 1})
    rig.sweep()
    again = examine(rig.facts, rig.baseline, rig.policy, rig.now)
    assert (again.signals, again.changes, again.baseline) == ([], [], rig.baseline)


def test_hard_case_19_no_clock_of_the_host_is_used(rig, host):
    host.xid(79, age=7200)
    rig.now += 10 * 3600
    (signal,) = rig.sweep().signals
    assert 7200 <= signal.age < 7260
