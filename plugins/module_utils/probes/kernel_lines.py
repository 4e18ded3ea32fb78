"""What a kernel message says: the one parser behind the sweep and `gpufleet triage`."""

from __future__ import annotations

import re
from functools import cached_property
from typing import NamedTuple


class Message(NamedTuple):
    kind: str
    code: int | None = None
    device: str = ""
    level: str = ""
    """The line's own word for an SXid or NVLink error: `fatal` or `nonfatal`."""
    words: tuple[int, ...] = ()
    """The numbers that set its meaning: an NVLink error's interrupt and status, or Xid 154's recovery action."""
    caused_by: int | None = None


class Shape:
    def __init__(self, kind: str, before: str, marker: str, after: str = "") -> None:
        self.kind, self._before, self._after = kind, before, after
        self.marker = marker
        """Rare text that each such message holds, so that other lines cost only a substring search."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """A healthy host never needs it."""
        return re.compile(self._before + re.escape(self.marker) + self._after)

    def read(self, found: re.Match[str]) -> Message:
        fields, rest = found.groupdict(), found.string[found.end() :]
        device = fields.get("device") or ""
        if ":" in device:
            domain, _, slot = device.lower().partition(":")
            device = f"{int(domain, 16):04x}:{slot}"
        if self.kind == "xid":
            return _read_xid(int(fields["code"]), device, rest.partition(self.marker)[0])
        if self.kind == "sxid":
            level = _LEVEL.match(rest)
            return Message("sxid", int(fields["code"]), device, level[1].lower().replace("-", "") if level else "")
        return Message(self.kind, None, device)


_PCI = r"(?P<device>[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.[0-7])?"
_ON_PCI = rf"(?:[\w-]{{1,32}} )?{_PCI}: (?:AER: +)?"
_MLX5 = rf"mlx5_core {_PCI}[: ].{{0,160}}?"
_NVME = r"nvme (?P<device>nvme\d+): "
_MCE = r"(?:mce: )?"
_APEI = r"\{\d+\}\[Hardware Error\]: "
_EDAC = r"EDAC (?:\w+ )?(?P<device>MC\d+): \d+"
_WATCHDOG = r"(?:(?:NMI )?watchdog: )?"

# The only message that spans lines.
LOST_AT_LOAD = Shape(
    "off_bus", "", "NVRM: The NVIDIA GPU ", _PCI + r"(?s:(?!NVIDIA GPU).){0,900}?fallen off the bus and is not"
)

# A shape starts where the message starts, and needs more text than a process name (15 bytes) can hold.
SHAPES = (
    Shape("xid", "", "NVRM: Xid (", rf"(?:PCI:)?{_PCI}[^)]{{0,40}}\): (?P<code>\d{{1,5}})\b"),
    Shape("sxid", r"(?:nvidia-nvswitch\d+: )?", "SXid (PCI:", rf"{_PCI}\): (?P<code>\d{{1,5}})\b"),
    Shape("off_bus", rf"NVRM: GPU (?:at )?(?:PCI:)?{_PCI}:? (?:GPU )?", "has fallen off the bus"),
    LOST_AT_LOAD,
    Shape("off_bus", "", "NVRM: fallen off the bus and is not"),
    Shape("gpu_init_failed", rf"NVRM: (?:GPU {_PCI}: )?", "RmInitAdapter failed"),
    Shape("api_mismatch", "", "NVRM: API mismatch"),
    Shape("pcie_corrected", _ON_PCI, "PCIe Bus Error: severity=Correct"),
    Shape("pcie_nonfatal", _ON_PCI + r"PCIe Bus Error: severity=Uncorrect\w+ ", "(Non-Fatal)"),
    Shape("pcie_fatal", _ON_PCI + r"PCIe Bus Error: severity=Uncorrect\w+ ", "(Fatal)"),
    Shape("pcie_contained", _ON_PCI, "DPC: containment event"),
    Shape("nic_fatal", _MLX5, "health compromised"),
    Shape("nic_fatal", _MLX5, "unrecoverable hardware error"),
    Shape("nic_fatal", _MLX5, "Will cause a leak of a command resource"),
    Shape("nic_warning", _MLX5, "insufficient power on the PCIe slot"),
    Shape("nic_warning", _MLX5, "TX timeout detected"),
    Shape("nic_warning", _MLX5, "ACCESS_REG", r".{0,80}failed"),
    Shape("nic_warning", _MLX5, "Port module event", r".{0,80}(?:High Temperature|Cable unplugged)"),
    Shape("machine_check", _MCE + r"\[Hardware Error\]: CPU \d+: ", "Machine Check Exception"),
    Shape("machine_check", "", "[Hardware Error]: Uncorrected, software "),
    Shape("machine_check", "", "[Hardware Error]: System Fatal error"),
    Shape("machine_check", _APEI, "event severity: fatal"),
    Shape("corrected_error", _MCE, "[Hardware Error]: Machine check events logged"),
    Shape("corrected_error", _APEI, "event severity: corrected"),
    Shape("memory_uncorrected", _MCE, "Uncorrected hardware memory error"),
    Shape("memory_uncorrected", _EDAC, " UE ", "[A-Za-z]"),
    Shape("memory_corrected", _EDAC, " CE ", "[A-Za-z]"),
    Shape("memory_failure", "", "Memory failure: 0x", r"[0-9a-f]+: recovery action for "),
    Shape("nvme_failed", _NVME, "Disabling device after reset failure"),
    Shape("nvme_failed", _NVME, "Removing after probe failure"),
    Shape("nvme_down", _NVME, "controller is down; will reset"),
    Shape("nvme_timeout", _NVME + r"I/O .{0,100}?", "timeout, aborting"),
    Shape("nvme_timeout", _NVME + r"I/O .{0,100}?", "timeout, reset controller"),
    Shape("hard_lockup", _WATCHDOG + r"(?:CPU\d+: |Kernel panic - not syncing: )?", "Watchdog detected hard LOCKUP"),
    Shape("soft_lockup", _WATCHDOG, "BUG: soft lockup - CPU#"),
    Shape("rcu_stall", r"(?:rcu: )?INFO: rcu_\w+ (?:self-)?", "detected stall"),
    Shape("hung_task", r"INFO: task .{1,64}:\d+", " blocked for more than "),
)

_LEVEL = re.compile(r", (Fatal|Non-fatal),")
_NVLINK5 = re.compile(r" (Fatal|Nonfatal) +XC\d+ +i\d+ +Link +-?\d+ +\((0x[0-9a-fA-F]{1,8}),? (0x[0-9a-fA-F]{1,8})")
_RECOVERY = re.compile(r"GPU recovery action changed from 0x\w+ \([^)]*\) to (0x[0-9a-fA-F]{1,8})")
_CAUSE = re.compile(r"caused by previous Xid (\d{1,5})")
XID_DETAILS = (_NVLINK5, _RECOVERY, _CAUSE)
"""All that takes a number from a message after its shape has ended."""
# The rest of an NVLink interrupt word says which link, and would keep repeats from folding.
_INTERRUPT_TYPE = 0x03F007FF


def parse(text: str) -> Message | None:
    """Read one kernel message, with no time stamp or tag before it."""
    for shape in SHAPES:
        if shape.marker in text and (found := shape.pattern.match(text)):
            return shape.read(found)
    return None


def _read_xid(code: int, device: str, rest: str) -> Message:
    cause = _CAUSE.search(rest)
    caused_by = int(cause[1]) if cause else None
    if code == 154 and (recovery := _RECOVERY.search(rest)):
        return Message("xid", code, device, "", (int(recovery[1], 16),), caused_by)
    if 144 <= code <= 150 and (link := _NVLINK5.search(rest)):
        words = (int(link[2], 16) & _INTERRUPT_TYPE, int(link[3], 16))
        return Message("xid", code, device, link[1].lower(), words, caused_by)
    return Message("xid", code, device, caused_by=caused_by)
