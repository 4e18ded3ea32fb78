"""Each fault class, from a change on the host through the real probes, beside a change that only looks like it."""

import errno

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.catalogue import CATALOGUE

GPU, PORT, SHARE = "0000:2a:00", "mlx5_1/1", "/mnt/checkpoints"


def gpu(**values):
    return lambda host: host.set_gpu(1, **values)


def port(**values):
    return lambda host: host.set_port(1, **values)


def nvml(**values):
    return lambda host: host.set_nvml(**values)


def smart_log(warning):
    return lambda host: host.add_command("nvme", f"echo '{{\"critical_warning\": {warning}}}'")


def logged(line):
    return lambda host: host.log(line)


def xid(code, text=""):
    return lambda host: host.xid(code, gpu=1, text=text)


def older_gpus(host):
    host.set_nvswitches(6)
    for index in range(4):
        host.set_gpu(index, fabric="")
    host.start_process("nv-fabricmanager", gpus=(), computing=False)


# The fault, its device, a near miss, and then the real thing.
CONDITIONS = {
    "lost GPU": ("gpu_off_bus", GPU, gpu(errors={"RemappedRows": 3}), gpu(lost=True)),
    "lost GPU that still has a handle": (
        "gpu_off_bus",
        GPU,
        gpu(errors={"Serial": 3}),
        gpu(errors={"Temperature": 15}),
    ),
    "GPU gone": ("gpu_missing", GPU, gpu(errors={"UUID": 3}), gpu(present=False)),
    "F6 recovery action": ("gpu_recovery_needed", GPU, gpu(recovery=0), gpu(recovery=1)),
    "reset required": ("gpu_recovery_needed", GPU, gpu(errors={"MigMode": 3}), gpu(errors={"MigMode": 16})),
    "call times out": ("gpu_timeout", GPU, gpu(errors={"FieldValues": 3}), gpu(errors={"FieldValues": 10})),
    "power brake, not power cap": ("gpu_power", GPU, gpu(clock_events=0x4, utilization=99), gpu(clock_events=0x88)),
    "thermal slowdown": ("gpu_thermal", GPU, gpu(temperature=83), gpu(clock_events=0x48)),
    "software slowdown": ("gpu_running_hot", GPU, gpu(clock_events=0x21), gpu(clock_events=0x20, utilization=99)),
    "remap failed": ("gpu_worn_out", GPU, gpu(flags=[]), gpu(flags=["remap_pending", "remap_failed"])),
    "SRAM threshold": ("gpu_worn_out", GPU, gpu(counters={"ecc_corrected": 4}), gpu(flags=["sram_threshold"])),
    "retired pages": ("gpu_worn_out", GPU, gpu(counters={"retired_pages": 62}), gpu(counters={"retired_pages": 63})),
    "remap pending": ("gpu_remap_pending", GPU, gpu(counters={"retired_pages": 1}), gpu(flags=["remap_pending"])),
    "repair pending": ("gpu_remap_pending", GPU, nvml(missing=["RemappedRows"]), gpu(flags=["repair_pending"])),
    "ECC": ("gpu_ecc_errors", GPU, gpu(counters={"ecc_corrected": 9}), gpu(counters={"ecc_uncorrected": 1})),
    "replays": ("gpu_corrected_errors", GPU, gpu(counters={"pcie_replays": 9}), gpu(counters={"pcie_replays": 900})),
    "narrow only when idle": ("gpu_pcie_narrow", GPU, gpu(pcie_width=8), gpu(utilization=99)),
    "infoROM": ("gpu_query_failed", GPU, gpu(errors={"Serial": 999}), gpu(errors={"Serial": 14})),
    "NVLink dead, not asleep": ("nvlink_down", GPU, gpu(nvlinks_asleep=True), gpu(nvlinks=17)),
    "NVLink off for MIG": ("nvlink_down", GPU, gpu(nvlinks=0, mig=True), gpu(mig=False)),
    "fabric": ("gpu_fabric_down", "", gpu(fabric=""), gpu(fabric="starting")),
    "fabric failed, older driver": ("gpu_fabric_down", "", nvml(missing=["GpuFabricInfoV"]), gpu(fabric="failed")),
    "fabric manager": ("gpu_fabric_down", "", older_gpus, lambda h: h.end_process(4001)),
    "mismatch": ("driver_mismatch", "", nvml(driver="580.65.06"), nvml(errors={"InitWithFlags": 18})),
    "driver unloaded": ("driver_down", "", nvml(errors={"InitWithFlags": 4}), nvml(errors={"InitWithFlags": 9})),
    "port down": ("rdma_link_down", PORT, port(firmware="28.44.1036"), port(state="DOWN")),
    "adapter gone": ("rdma_link_down", PORT, port(counters={"link_downed": 1}), port(present=False)),
    "no subnet manager": ("rdma_no_subnet_manager", PORT, port(state="ACTIVE"), port(state="INIT")),
    "slow port": ("rdma_link_slow", PORT, port(rate=800), port(rate=2.5)),
    "flaps": ("rdma_link_flapping", PORT, port(counters={"link_downed": 1}), port(counters={"link_downed": 2})),
    "RoCE flaps": (
        "rdma_link_flapping",
        PORT,
        port(layer="Ethernet", counters={"carrier_changes": 2}),
        port(counters={"carrier_changes": 4}),
    ),
    "symbols": ("rdma_link_errors", PORT, port(counters={"symbol_error": 119}), port(counters={"symbol_error": 120})),
    "retries": (
        "rdma_retries",
        PORT,
        port(counters={"local_ack_timeout_err": 50}),
        port(counters={"local_ack_timeout_err": 5000}),
    ),
    "NVMe dead": ("nvme_failed", "nvme0", lambda h: h.set_nvme("resetting"), lambda h: h.set_nvme("dead")),
    "NVMe worn, not warm": ("nvme_failed", "nvme0", smart_log(2), smart_log('{"value": 4}')),
    "full": ("disk_full", "/", lambda h: h.mount("/", used_percent=97), lambda h: h.mount("/", used_percent=99)),
    "read-only": (
        "disk_read_only",
        "/",
        lambda h: h.mount("/usr", source="/dev/sda3", kind="ext4", read_only=True, used_percent=100),
        lambda h: h.mount("/", read_only=True),
    ),
    "stale share": (
        "checkpoint_failed",
        SHARE,
        lambda h: h.fail_path(SHARE, errno.EACCES),
        lambda h: h.fail_path(SHARE, errno.ESTALE),
    ),
    "unmounted share": (
        "checkpoint_failed",
        SHARE,
        lambda h: h.mount(SHARE, source="nfs2:/c"),
        lambda h: h.unmount(SHARE),
    ),
    "share over quota": (
        "disk_full",
        SHARE,
        lambda h: h.fail_path("/mnt/other", errno.EDQUOT),
        lambda h: h.fail_path(SHARE, errno.EDQUOT),
    ),
}

SXID = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): "
AER = "pcieport 0000:17:00.0: AER: PCIe Bus Error: severity="
MLX = "mlx5_core 0000:5e:00.0: "
EVENTS = {
    "gpu_application_error": xid(13),
    "gpu_contained_error": xid(94),
    "gpu_memory_error": xid(48),
    "gpu_firmware_error": logged("NVRM: GPU 0000:2a:00.0: RmInitAdapter failed! (0x62:0x40:2028)"),
    "gpu_notice": xid(154, "GPU recovery action changed from 0x1 (GPU Reset Required) to 0x0 (None)"),
    "xid_unknown": xid(999),
    "nvlink_error": xid(74, "NVLink: fatal error detected on link 14(0x0, 0x0, 0x10000, 0x0, 0x0, 0x0, 0x0)"),
    "nvswitch_fatal": logged(f"{SXID}20034, Fatal, Link 30 LTSSM Fault Up"),
    "nvswitch_notice": logged(f"{SXID}11012, Non-fatal, Link 30 Single bit ECC errors"),
    "nic_fatal": logged(f"{MLX}poll_health:848:(pid 0): device's health compromised - reached miss count"),
    "nic_warning": logged(f"{MLX}Port module event: module 0, Cable unplugged"),
    "nvme_timeout": logged("nvme nvme0: I/O 12 QID 3 timeout, aborting"),
    "machine_check": logged("mce: Uncorrected hardware memory error in user-access at 3d4e8a1c0"),
    "corrected_hardware_error": logged(f"{AER}Corrected, type=Physical Layer, (Receiver ID)"),
    "pcie_fatal": logged(f"{AER}Uncorrected (Fatal), type=Transaction Layer, (Receiver ID)"),
    "pcie_error": logged(f"{AER}Uncorrected (Non-Fatal), type=Transaction Layer, (Receiver ID)"),
    "hard_lockup": logged("NMI watchdog: Watchdog detected hard LOCKUP on cpu 12"),
    "kernel_stall": logged("watchdog: BUG: soft lockup - CPU#3 stuck for 22s! [python3:4711]"),
}
# These need a deadline or a network, and have tests of their own in this folder.
TIMED = {"nvml_hang", "checkpoint_hung", "peer_unreachable", "peers_cut_off"}
SEEN_FROM_OUTSIDE = {"unreachable", "ssh_refused", "scheduler_not_ready", "scheduler_gpus_missing"}
SEEN_FROM_OUTSIDE |= {"bmc_critical", "bmc_warning", "powered_off"}
FROM_THE_FIRST_SWEEP = {"gpu_pcie_limited"}
RAISED_BY_VALIDATION = {"test_failed", "rdma_test_failed", "new_hardware"}


@pytest.mark.parametrize(("fault", "device", "near_miss", "cause"), CONDITIONS.values(), ids=list(CONDITIONS))
def test_a_condition_fires_and_its_near_miss_does_not(rig, host, fault, device, near_miss, cause):
    host.mount(SHARE)
    rig.settings = {"checkpoint_dirs": SHARE}
    assert rig.faults() == []
    near_miss(host)
    assert rig.faults() == []
    cause(host)
    assert rig.faults() == [(fault, device)]


@pytest.mark.parametrize(("fault", "cause"), EVENTS.items(), ids=list(EVENTS))
def test_an_event_is_reported_once(rig, host, fault, cause):
    cause(host)
    assert [(signal.fault, signal.event) for signal in rig.sweep().signals] == [(fault, True)]
    assert rig.faults() == []


def test_every_class_is_covered():
    covered = {fault for fault, *_ in CONDITIONS.values()} | EVENTS.keys() | TIMED | SEEN_FROM_OUTSIDE
    assert covered | FROM_THE_FIRST_SWEEP | RAISED_BY_VALIDATION == CATALOGUE.keys()
