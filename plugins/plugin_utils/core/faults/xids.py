"""What each Xid means and calls for. The codes and recommended actions are from NVIDIA's Xid catalog (2025-09-30)."""

from typing import NamedTuple


class Reading(NamedTuple):
    """What one kernel message stands for."""

    fault: str
    """Its class in the catalogue, which gives the severity and the action."""
    meaning: str
    advice: str = ""
    """NVIDIA's recommended action."""


RESTART_APP, RESET_GPU, REBOOT = "restart the application", "reset the GPU", "restart the host"
IGNORE, SUPPORT, NO_ADVICE = "none needed", "contact support", "none published"


def _application(meaning: str) -> Reading:
    return Reading("gpu_application_error", meaning, RESTART_APP)


def _notice(meaning: str) -> Reading:
    return Reading("gpu_notice", meaning, IGNORE)


def _unmapped(meaning: str, advice: str = NO_ADVICE) -> Reading:
    return Reading("xid_unknown", meaning, advice)


UNKNOWN_XID = _unmapped("a code that NVIDIA's catalog does not list")
_RETIRED = (
    *range(1, 8), 9, 10, 12, *range(15, 25), *range(26, 31), *range(33, 37), 42, 47, *range(49, 54), *range(55, 60),
    61, 65, 73, 81, 87, 90, 91, *range(111, 119), *range(122, 126), 138,
)  # fmt: skip
_COPY_ENGINES = (39, 40, 41, 70, 71, 72, 75, 76, 77, 85, *range(126, 136))
_MEDIA_ENGINES = (68, 82, 83, 84, 86, 88, 89, *range(96, 106), 139)

XIDS: dict[int, Reading] = {
    **dict.fromkeys(_RETIRED, _unmapped("a code that only older GPUs use, if any", SUPPORT)),
    **dict.fromkeys(_COPY_ENGINES, _application("a copy engine raised an exception")),
    **dict.fromkeys(_MEDIA_ENGINES, _application("a video or image engine raised an exception")),
    **dict.fromkeys(range(144, 151), _unmapped("an NVLink error that the line does not describe")),
    8: _application("a program's work ran too long without progress"),
    11: _application("a program sent commands for hardware that the GPU lacks"),
    13: _application("a program hit an exception on the GPU, such as an address out of range"),
    14: _notice("a test error"),
    25: _application("a program sent an illegal command"),
    31: _application("a program touched GPU memory that it had not mapped"),
    32: _application("a program's command stream was corrupt"),
    37: _notice("the context-switch firmware got a request that it does not implement"),
    38: _notice("the context-switch firmware's watchdog fired"),
    43: Reading("gpu_application_error", "the driver stopped a program's work after its fault", IGNORE),
    44: _notice("the graphics engine faulted during a context switch"),
    45: Reading(
        "gpu_application_error",
        "the driver cleared away a program's work, after a kill or another error",
        "follow the other Xid; if there is none, restart Fabric Manager",
    ),
    46: Reading("gpu_timeout", "the GPU stopped processing", RESET_GPU),
    48: Reading("gpu_memory_error", "GPU memory had a double-bit error", "reset the GPU, then run diagnostics"),
    54: Reading("gpu_power", "the GPU's auxiliary power is not connected", "check the seating and power cables"),
    60: _application("the security engine raised an exception"),
    62: Reading("gpu_firmware_error", "the GPU's power-management controller halted", RESET_GPU),
    63: Reading("gpu_contained_error", "a bad memory row will be replaced at the next reset", IGNORE),
    64: Reading("gpu_memory_error", "a bad memory row could not be replaced", "reset the GPU, and contact support"),
    66: _notice("the context-switch firmware refused a register access"),
    67: _notice("the context-switch firmware failed a check"),
    69: _application("a program sent the graphics engine an invalid command"),
    74: Reading("nvlink_error", "an NVLink failed", "reset the GPU; if it returns, contact support"),
    78: _unmapped("a virtual GPU could not start", "update the host and guest drivers"),
    79: Reading("gpu_off_bus", "the GPU fell off the PCIe bus", REBOOT),
    80: _application("a program's command stream failed its checksum"),
    92: Reading("gpu_contained_error", "GPU memory is correcting single-bit errors at a high rate", IGNORE),
    93: _notice("the GPU's InfoROM has been rewritten too often"),
    94: Reading("gpu_contained_error", "a memory error was contained to one program", RESTART_APP),
    95: Reading("gpu_memory_error", "a memory error was not contained, and may affect every program", RESET_GPU),
    106: _notice("a test message from the management bus"),
    107: _notice("a test message from the management bus"),
    108: _notice("an NVLink peer could not translate an address"),
    109: Reading("gpu_timeout", "the GPU timed out switching between programs", RESET_GPU),
    110: Reading("gpu_firmware_error", "the GPU had a security fault", RESET_GPU),
    119: Reading("gpu_firmware_error", "the GPU's firmware (GSP) did not answer the driver", RESET_GPU),
    120: Reading("gpu_firmware_error", "the GPU's firmware (GSP) crashed", RESET_GPU),
    121: _notice("the link between CPU and GPU corrected an error"),
    136: Reading("nvlink_error", "an NVLink failed to train", RESET_GPU),
    137: _notice("a program made an illegal access over NVLink"),
    140: Reading("gpu_memory_error", "an uncorrectable memory error escaped the firmware's handling", RESET_GPU),
    141: _notice("an error on the fast submission path"),
    142: _unmapped("a video encoder raised an exception", SUPPORT),
    143: Reading("gpu_firmware_error", "the GPU failed to initialise", RESET_GPU),
    151: Reading("gpu_recovery_needed", "a confidential virtual machine's key could not be rotated", REBOOT),
    152: _notice("the deep-learning accelerator had a memory fault"),
    153: _notice("the deep-learning accelerator timed out"),
    154: _unmapped("the driver names a recovery action that is not known here"),
    155: Reading("nvlink_error", "software took an NVLink down", RESET_GPU),
    156: Reading("gpu_recovery_needed", "a faulty part of the GPU will be retired at the next reset", RESET_GPU),
    157: _notice("a faulty part of the GPU could not be retired"),
    158: Reading("gpu_timeout", "the GPU had a fatal timeout", RESET_GPU),
    159: _unmapped("the link between CPU and GPU had an error", "reset the GPU if unified memory is in use"),
    160: _notice("a faulty memory channel is marked for retirement"),
    161: _notice("a faulty memory channel could not be retired"),
    162: _unmapped("power smoothing is on again"),
    163: _unmapped("power smoothing was turned off"),
    164: _unmapped("the power-smoothing circuit is nearly worn out"),
    165: _unmapped("the power-smoothing circuit is worn out"),
    166: _unmapped("NVLink encryption failed"),
    167: _unmapped("a PCIe request had a fatal timeout"),
    168: _unmapped("the GPU has less memory than it should"),
    169: _unmapped("the security engine halted"),
    170: _unmapped("a secure NVLink had an error"),
    171: _unmapped("an uncorrectable error was in DRAM"),
    172: _unmapped("an uncorrectable error was in SRAM"),
    173: _unmapped("the link between CPU and GPU failed"),
    174: _unmapped("the driver killed a process"),
    175: _unmapped("the memory subsystem had an error"),
    176: _unmapped("the PCIe link corrected errors"),
}

RECOVERY_XID = 154
# By the new value in Xid 154. NVML adds 6 and 7.
RECOVERY: dict[int, Reading] = {
    0: _notice("the driver no longer asks for any recovery"),
    1: Reading("gpu_recovery_needed", "the driver asks for a GPU reset", RESET_GPU),
    2: Reading("gpu_recovery_needed", "the driver asks for a reboot", REBOOT),
    3: Reading("gpu_recovery_needed", "the driver asks to drain peer-to-peer traffic", "stop the work, then reset"),
    4: Reading("gpu_recovery_needed", "the driver asks for a drain and a reset", "drain, then reset the GPU"),
    5: _unmapped("the driver asks to recover the IMEX domain", "recover the IMEX domain"),
    6: Reading("gpu_recovery_needed", "the driver asks for a bus reset", REBOOT),
    7: Reading("gpu_recovery_needed", "the driver asks for a reboot", REBOOT),
}

# Each of these is a consequence of any worse event on its GPU.
FOLLOW_ANY = frozenset({43, 45, RECOVERY_XID})
# A cause, and the Xids that it brings with it.
BRINGS: dict[int, frozenset[int]] = {
    48: frozenset({63, 94, 95, 171, 172}),
    94: frozenset({63, 171, 172}),
    95: frozenset({63, 94, 171, 172}),
    120: frozenset({119}),
}
