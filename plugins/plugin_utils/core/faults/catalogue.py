"""Every built-in fault class. The reference page is generated from this table."""

from ..actions import Action
from .model import FaultClass, Scope, Severity

MINUTE = 60  # That of `values` comes with pydantic, whose import would be a third of a `gpufleet triage`.
INFO, WARNING, DEGRADED, CRITICAL = Severity
GPU, NETWORK, STORAGE, HOST = Scope
RESET, REBOOT, SERVICE = Action.RESET_GPU, Action.REBOOT, Action.SERVICE

_COMPUTE = ("execution", "memory")
_LINKS = ("execution", "peer_to_peer")
_FABRIC = ("switch", "rail", "subnet", "rack", "change")
_CHANGE = ("change",)

# fmt: off
CATALOGUE: dict[str, FaultClass] = {
    "gpu_off_bus": FaultClass(
        "A GPU fell off the PCIe bus.",
        CRITICAL, GPU, REBOOT, shared=_CHANGE, tests=_COMPUTE),
    "gpu_missing": FaultClass(
        "The host has fewer GPUs than expected, or than it had.",
        CRITICAL, GPU, REBOOT, shared=_CHANGE, tests=_COMPUTE),
    "gpu_memory_error": FaultClass(
        "GPU memory had an uncorrectable error that was not contained.",
        CRITICAL, GPU, RESET, tests=_COMPUTE, corrupts=True),
    "gpu_firmware_error": FaultClass(
        "A GPU's firmware failed, or the GPU could not be initialised.",
        CRITICAL, GPU, RESET, shared=_CHANGE, tests=_COMPUTE),
    "gpu_timeout": FaultClass(
        "A GPU stopped making progress.",
        CRITICAL, GPU, RESET, shared=_CHANGE, tests=_COMPUTE),
    "gpu_recovery_needed": FaultClass(
        "The driver asks for a GPU reset or a reboot.",
        CRITICAL, GPU, RESET, shared=_CHANGE, tests=_COMPUTE),
    "gpu_power": FaultClass(
        "A GPU's auxiliary power is not connected, or its power brake is on.",
        DEGRADED, GPU, SERVICE, 10 * MINUTE, physical=True, shared=("rack",), tests=_COMPUTE),
    "gpu_thermal": FaultClass(
        "A GPU's hardware has cut its clocks, most often for heat.",
        DEGRADED, GPU, SERVICE, 10 * MINUTE, physical=True, shared=("rack",), tests=_COMPUTE),
    "gpu_running_hot": FaultClass(
        "The driver is lowering a busy GPU's clocks to keep it cool enough.",
        WARNING, GPU, shared=("rack",)),
    "gpu_worn_out": FaultClass(
        "A GPU meets the criteria for a return: a failed row remap, the SRAM threshold, or too many retired pages.",
        CRITICAL, GPU, SERVICE, physical=True, tests=_COMPUTE, corrupts=True),
    "gpu_remap_pending": FaultClass(
        "A GPU has marked bad memory for replacement, which takes effect at a reset.",
        DEGRADED, GPU, RESET, 2 * MINUTE, tests=_COMPUTE),
    "gpu_ecc_errors": FaultClass(
        "A GPU's count of uncorrectable memory errors grew, and no Xid says that they were contained.",
        DEGRADED, GPU, RESET, 2 * MINUTE, tests=_COMPUTE, corrupts=True),
    "gpu_pcie_narrow": FaultClass(
        "A GPU's PCIe link ran narrower under load than it has been, or than its neighbours' links.",
        DEGRADED, GPU, REBOOT, 10 * MINUTE, physical=True, shared=_CHANGE, tests=_COMPUTE),
    "gpu_pcie_limited": FaultClass(
        "A GPU's PCIe link has never had all the lanes that the GPU could use. Some machines are built so.",
        WARNING, GPU),
    "gpu_corrected_errors": FaultClass(
        "A GPU is correcting memory, PCIe or NVLink errors at a high rate.",
        WARNING, GPU),
    "gpu_query_failed": FaultClass(
        "The driver gave an error for a question about a GPU, or found its infoROM corrupt.",
        WARNING, GPU, shared=_CHANGE),
    "gpu_contained_error": FaultClass(
        "A GPU memory error was corrected or contained, and the GPU carries on.",
        WARNING, GPU),
    "gpu_application_error": FaultClass(
        "A program misused a GPU or was stopped. The GPU is most likely sound.",
        INFO, GPU),
    "gpu_notice": FaultClass(
        "The driver logged an event for which NVIDIA calls for no action.",
        INFO, GPU),
    "xid_unknown": FaultClass(
        "The driver logged an Xid or SXid that has no mapped action.",
        WARNING, GPU),
    "nvlink_error": FaultClass(
        "An NVLink had a fatal error.",
        CRITICAL, GPU, RESET, shared=("rack", "change"), tests=_LINKS),
    "nvlink_down": FaultClass(
        "A GPU has fewer active NVLinks than it had, or than its neighbours have.",
        DEGRADED, GPU, RESET, 2 * MINUTE, shared=("rack", "change"), tests=_LINKS),
    "gpu_fabric_down": FaultClass(
        "The fabric manager is not running, or a GPU could not join the NVLink fabric.",
        DEGRADED, HOST, REBOOT, 5 * MINUTE, shared=("rack", "change"), tests=_LINKS),
    "nvswitch_fatal": FaultClass(
        "An NVSwitch had a fatal error.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=_LINKS),
    "nvswitch_notice": FaultClass(
        "An NVSwitch had an error that it survived.",
        INFO, HOST),
    "driver_mismatch": FaultClass(
        "The NVIDIA library and the loaded kernel module have different versions.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=("execution",)),
    "driver_down": FaultClass(
        "The host has GPUs, and the NVIDIA driver is not loaded or does not start.",
        CRITICAL, HOST, REBOOT, 5 * MINUTE, shared=_CHANGE, tests=("execution",)),
    "nvml_hang": FaultClass(
        "The NVIDIA driver did not answer in time.",
        CRITICAL, HOST, REBOOT, 2 * MINUTE, shared=_CHANGE, tests=_COMPUTE),
    "rdma_link_down": FaultClass(
        "An RDMA port that should be up is down or gone.",
        DEGRADED, NETWORK, REBOOT, 4 * MINUTE, physical=True, shared=_FABRIC, tests=("rdma",)),
    "rdma_link_flapping": FaultClass(
        "An RDMA port keeps going down and up.",
        DEGRADED, NETWORK, SERVICE, physical=True, shared=_FABRIC, tests=("rdma",)),
    "rdma_link_slow": FaultClass(
        "An RDMA port runs below its expected rate.",
        DEGRADED, NETWORK, REBOOT, 4 * MINUTE, physical=True, shared=_FABRIC, tests=("rdma",)),
    "rdma_test_failed": FaultClass(
        "An RDMA port was slow with sound peers on its own switch.",
        DEGRADED, NETWORK, REBOOT, physical=True, shared=_FABRIC, tests=("rdma", "cross_host")),
    "rdma_link_errors": FaultClass(
        "An RDMA port's physical error counters are growing.",
        DEGRADED, NETWORK, SERVICE, 4 * MINUTE, physical=True, shared=_FABRIC, tests=("rdma",)),
    "rdma_no_subnet_manager": FaultClass(
        "An InfiniBand port has a link, and no subnet manager has activated it.",
        DEGRADED, NETWORK, None, 4 * MINUTE, shared=_FABRIC, tests=("rdma",)),
    "rdma_retries": FaultClass(
        "An RDMA port discards or resends many packets. Congestion or a program can cause that.",
        WARNING, NETWORK, shared=_FABRIC),
    "peer_unreachable": FaultClass(
        "The host cannot reach a peer, or a job's connection to one is stuck. The fault may be at either end.",
        WARNING, NETWORK, shared=_FABRIC),
    "peers_cut_off": FaultClass(
        "The host reaches none of its two or more peers.",
        DEGRADED, NETWORK, None, 4 * MINUTE, shared=_FABRIC),
    "nic_fatal": FaultClass(
        "A network adapter's firmware or hardware failed.",
        CRITICAL, NETWORK, REBOOT, shared=_CHANGE, tests=("rdma",)),
    "nic_warning": FaultClass(
        "A network adapter reported heat, low power, an unplugged cable or a stalled queue.",
        WARNING, NETWORK),
    "checkpoint_hung": FaultClass(
        "A checkpoint folder did not answer in time.",
        DEGRADED, STORAGE, REBOOT, 5 * MINUTE, shared=("mount", "change"), tests=("storage",)),
    "checkpoint_failed": FaultClass(
        "A checkpoint folder is gone or unmounted, or a test file could not be written and read back.",
        DEGRADED, STORAGE, None, 2 * MINUTE, shared=("mount", "change"), tests=("storage",)),
    "disk_full": FaultClass(
        "A local filesystem or a checkpoint folder is out of space or inodes.",
        WARNING, STORAGE, shared=("mount",)),
    "disk_read_only": FaultClass(
        "A local filesystem that was writable has turned read-only, or gives I/O errors.",
        DEGRADED, STORAGE, REBOOT, 2 * MINUTE, shared=_CHANGE, tests=("storage",), corrupts=True),
    "nvme_failed": FaultClass(
        "An NVMe controller is down, or its drive reports a critical warning.",
        CRITICAL, STORAGE, SERVICE, physical=True, tests=("storage",), corrupts=True),
    "nvme_timeout": FaultClass(
        "An NVMe drive timed out, and the kernel aborted a command or reset it.",
        WARNING, STORAGE),
    "machine_check": FaultClass(
        "A CPU or host memory had an uncorrected error.",
        CRITICAL, HOST, REBOOT, physical=True, tests=("execution",), corrupts=True),
    "corrected_hardware_error": FaultClass(
        "A CPU, host memory or a PCIe link had an error that the hardware corrected.",
        INFO, HOST),
    "pcie_fatal": FaultClass(
        "A PCIe device had a fatal error, or was cut off to contain one.",
        CRITICAL, HOST, REBOOT, physical=True, tests=_COMPUTE),
    "pcie_error": FaultClass(
        "A PCIe device had an uncorrected error that was not fatal.",
        WARNING, HOST),
    "hard_lockup": FaultClass(
        "A CPU locked up with interrupts off.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=("execution",)),
    "kernel_stall": FaultClass(
        "The kernel reported a soft lockup, an RCU stall or a hung task.",
        WARNING, HOST),
    "test_failed": FaultClass(
        "The host failed a pre-flight check, or the test that it got while suspect.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=_COMPUTE),
    "new_hardware": FaultClass(
        "The host is new, or a GPU was swapped. It needs burn-in, and no repair.",
        DEGRADED, HOST),
    "unreachable": FaultClass(
        "The host does not answer, while others do, and the scheduler does not hear from it either.",
        CRITICAL, HOST, REBOOT, 5 * MINUTE, shared=("switch", "rack"), tests=("execution",)),
    "bmc_critical": FaultClass(
        "The BMC rates the machine's health as critical, as for a failed fan or power supply.",
        WARNING, HOST, shared=("rack",)),
    "bmc_warning": FaultClass(
        "The BMC rates the machine's health as needing attention.",
        WARNING, HOST, shared=("rack",)),
    "powered_off": FaultClass(
        "The host does not answer, and its BMC says that it is off.",
        WARNING, HOST, shared=("rack",)),
    "ssh_refused": FaultClass(
        "The host is up, and cannot be probed: the login is refused, or the probe does not run.",
        WARNING, HOST, shared=_CHANGE),
    "scheduler_not_ready": FaultClass(
        "The host answers, and the scheduler does not hear from it.",
        WARNING, HOST, shared=("switch", "rack", "change")),
    "scheduler_gpus_missing": FaultClass(
        "The scheduler offers fewer GPUs than the host has.",
        WARNING, HOST, shared=_CHANGE),
}
# fmt: on
