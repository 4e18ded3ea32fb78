"""Every built-in fault class. The reference page is generated from this table."""

from ..actions import Action
from ..values import MINUTE
from .model import FaultClass, Scope, Severity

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
        CRITICAL, GPU, RESET, tests=_COMPUTE),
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
    "nvswitch_fatal": FaultClass(
        "An NVSwitch had a fatal error.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=_LINKS),
    "nvswitch_notice": FaultClass(
        "An NVSwitch had an error that it survived.",
        INFO, HOST),
    "driver_mismatch": FaultClass(
        "The NVIDIA library and the loaded kernel module have different versions.",
        CRITICAL, HOST, REBOOT, shared=_CHANGE, tests=("execution",)),
    "nvml_hang": FaultClass(
        "The NVIDIA driver did not answer in time.",
        CRITICAL, HOST, REBOOT, 2 * MINUTE, shared=_CHANGE, tests=_COMPUTE),
    "rdma_link_down": FaultClass(
        "An RDMA port that should be up is down or gone.",
        DEGRADED, NETWORK, REBOOT, 4 * MINUTE, physical=True, shared=_FABRIC, tests=("rdma",)),
    "nic_fatal": FaultClass(
        "A network adapter's firmware or hardware failed.",
        CRITICAL, NETWORK, REBOOT, shared=_CHANGE, tests=("rdma",)),
    "nic_warning": FaultClass(
        "A network adapter reported heat, low power, an unplugged cable or a stalled queue.",
        WARNING, NETWORK),
    "nvme_failed": FaultClass(
        "An NVMe controller is down, or its drive reports a critical warning.",
        CRITICAL, STORAGE, SERVICE, physical=True, tests=("storage",)),
    "nvme_timeout": FaultClass(
        "An NVMe drive timed out, and the kernel aborted a command or reset it.",
        WARNING, STORAGE),
    "machine_check": FaultClass(
        "A CPU or host memory had an uncorrected error.",
        CRITICAL, HOST, REBOOT, physical=True, tests=("execution",)),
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
    "unreachable": FaultClass(
        "The host does not answer, while others do, and the scheduler does not hear from it either.",
        CRITICAL, HOST, REBOOT, 5 * MINUTE, shared=("switch", "rack"), tests=("execution",)),
}
# fmt: on
