"""What a kernel message says: the one parser behind the sweep and `gpufleet triage`."""

from __future__ import annotations

import re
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


_PCI = r"(?P<device>[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2})(?:\.[0-7])?"
_ON_PCI = rf"(?:[\w-]{{1,32}} )?{_PCI}: (?:AER: +)?"
_MLX5 = rf"mlx5_core {_PCI}[: ].{{0,160}}?"
_NVME = r"nvme (?P<device>nvme\d+): "
_MCE = r"(?:mce: )?\[Hardware Error\]: "
_APEI = r"\{\d+\}\[Hardware Error\]: event severity: "
_EDAC = r"EDAC (?:\w+ )?(?P<device>MC\d+): (?:\d+ )?"

# Each marker is text that every message of its shapes holds, so most lines cost a few substring searches.
# Each shape starts where the message starts, and needs more fixed text than a process name (15 bytes) can hold.
_SHAPES: dict[str, dict[str, str]] = {
    "NVRM: ": {
        "xid": rf"NVRM: Xid \((?:PCI:)?{_PCI}[^)]{{0,40}}\): (?P<code>\d{{1,5}})\b",
        "off_bus": rf"NVRM: (?:The NVIDIA )?GPU (?:at )?(?:PCI:)?{_PCI}"
        r"(?s:.{0,400}?installed in this system has.{0,200}?|:? (?:GPU )?has )fallen off the bus",
        "gpu_init_failed": rf"NVRM: (?:GPU {_PCI}: )?RmInitAdapter failed",
        "api_mismatch": r"NVRM: API mismatch: ",
    },
    "SXid (PCI:": {
        "sxid": rf"(?:nvidia-nvswitch\d+: )?SXid \(PCI:{_PCI}\): (?P<code>\d{{1,5}})\b",
    },
    "PCIe Bus Error: severity=": {
        "pcie_corrected": _ON_PCI + r"PCIe Bus Error: severity=Correct",
        "pcie_nonfatal": _ON_PCI + r"PCIe Bus Error: severity=Uncorrect\w+ \(Non-Fatal\)",
        "pcie_fatal": _ON_PCI + r"PCIe Bus Error: severity=Uncorrect\w+ \(Fatal\)",
    },
    "DPC: containment event": {
        "pcie_contained": _ON_PCI + r"DPC: containment event",
    },
    "mlx5_core ": {
        "nic_fatal": _MLX5
        + r"(?:health compromised|unrecoverable hardware error|Will cause a leak of a command resource)",
        "nic_warning": _MLX5 + r"(?:insufficient power on the PCIe slot|TX timeout detected|ACCESS_REG.{0,80}failed"
        r"|Port module event.{0,80}(?:High Temperature|Cable unplugged))",
    },
    "[Hardware Error]: ": {
        "machine_check": rf"{_MCE}(?:CPU \d+: Machine Check Exception|Machine check: Processor context corrupt"
        rf"|Uncorrected, software (?:containable|restartable) error|System Fatal error)|{_APEI}fatal",
        "corrected_error": rf"{_MCE}(?:Machine check events logged|Corrected error, no action)|{_APEI}corrected",
    },
    "Uncorrected hardware memory error": {
        "memory_uncorrected": r"(?:mce: )?Uncorrected hardware memory error",
    },
    "Memory failure: ": {
        "memory_failure": r"Memory failure: 0x[0-9a-f]+: ",
    },
    "EDAC ": {
        "memory_uncorrected": _EDAC + "UE ",
        "memory_corrected": _EDAC + "CE ",
    },
    "nvme nvme": {
        "nvme_failed": _NVME + r"(?:Disabling device after reset failure|Removing after probe failure)",
        "nvme_down": _NVME + r"controller is down; will reset",
        "nvme_timeout": _NVME + r"I/O .{0,100}timeout, (?:aborting|reset controller|disable controller)",
    },
    "Watchdog detected hard LOCKUP": {
        "hard_lockup": r"(?:(?:NMI )?watchdog: |Kernel panic - not syncing: )?(?:CPU\d+: )?"
        r"Watchdog detected hard LOCKUP",
    },
    "BUG: soft lockup - CPU#": {
        "soft_lockup": r"(?:(?:NMI )?watchdog: )?BUG: soft lockup - CPU#",
    },
    "detected stall": {
        "rcu_stall": r"(?:rcu: )?INFO: rcu_\w+ (?:self-)?detected stall",
    },
    " blocked for more than ": {
        "hung_task": r"INFO: task .{1,64}:\d+ blocked for more than \d+ seconds",
    },
}
MARKERS = tuple(_SHAPES)
_PATTERNS = {marker: {kind: re.compile(shape) for kind, shape in _SHAPES[marker].items()} for marker in MARKERS}

_LEVEL = re.compile(r", (Fatal|Non-fatal),")
_NVLINK5 = re.compile(r" (Fatal|Nonfatal) +XC\d+ +i\d+ +Link +-?\d+ +\((0x[0-9a-fA-F]{1,8}),? (0x[0-9a-fA-F]{1,8})")
_RECOVERY = re.compile(r"GPU recovery action changed from 0x\w+ \([^)]*\) to (0x[0-9a-fA-F]{1,8})")
_CAUSE = re.compile(r"caused by previous Xid (\d{1,5})")
# The rest of an NVLink interrupt word says which link, and would keep repeats from folding.
_INTERRUPT_TYPE = 0x03F007FF


def parse(text: str, wrapped: bool = False) -> Message | None:
    """Read one kernel message. If it is `wrapped`, a log's time stamp and tags may come before it."""
    for marker, patterns in _PATTERNS.items():
        if marker in text:
            for kind, pattern in patterns.items():
                found = pattern.search(text) if wrapped else pattern.match(text)
                if found:
                    return _read(kind, found.groupdict(), text[found.end() :])
    return None


def _read(kind: str, fields: dict[str, str], rest: str) -> Message:
    device = fields.get("device") or ""
    if ":" in device:
        domain, _, slot = device.lower().partition(":")
        device = f"{int(domain, 16):04x}:{slot}"
    if kind == "xid":
        return _read_xid(int(fields["code"]), device, rest)
    if kind == "sxid":
        level = _LEVEL.match(rest)
        return Message(kind, int(fields["code"]), device, level[1].lower().replace("-", "") if level else "")
    return Message(kind, None, device)


def _read_xid(code: int, device: str, rest: str) -> Message:
    cause = _CAUSE.search(rest)
    caused_by = int(cause[1]) if cause else None
    if code == 154 and (recovery := _RECOVERY.search(rest)):
        return Message("xid", code, device, "", (int(recovery[1], 16),), caused_by)
    if 144 <= code <= 150 and (link := _NVLINK5.search(rest)):
        words = (int(link[2], 16) & _INTERRUPT_TYPE, int(link[3], 16))
        return Message("xid", code, device, link[1].lower(), words, caused_by)
    return Message("xid", code, device, caused_by=caused_by)
