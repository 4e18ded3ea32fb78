"""Judge kernel events, and fold each consequence into its cause. Shared by the sweep and `gpufleet triage`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..actions import Action, heaviest, weight
from .catalogue import CATALOGUE
from .model import Severity, Signal
from .nvlink5 import read_nvlink5
from .sxids import read_sxid
from .xids import BRINGS, FOLLOW_ANY, REBOOT, RECOVERY, RECOVERY_XID, UNKNOWN_XID, XIDS, Reading

Event = Mapping[str, Any]
Verdict = tuple[Severity, Action | None]

# A consequence comes within this time of its cause. Firmware timeouts take up to 45 s each.
_FOLLOWS_WITHIN_USEC = 300_000_000

KINDS = {
    "off_bus": XIDS[79],
    "gpu_init_failed": Reading("gpu_firmware_error", "the driver could not initialise the GPU"),
    "api_mismatch": Reading("driver_mismatch", "a program used an NVIDIA library of another version than the driver"),
    "pcie_corrected": Reading("corrected_hardware_error", "a PCIe link corrected an error"),
    "pcie_nonfatal": Reading("pcie_error", "a PCIe transaction failed, and the link carries on"),
    "pcie_fatal": Reading("pcie_fatal", "a PCIe link had a fatal error"),
    "pcie_contained": Reading("pcie_fatal", "a PCIe port cut off its device to contain an error"),
    "nic_fatal": Reading("nic_fatal", "the network adapter's firmware or hardware failed"),
    "nic_warning": Reading("nic_warning", "the network adapter reported heat, low power, a cable or a stalled queue"),
    "machine_check": Reading("machine_check", "the hardware reported an error that it could not correct"),
    "corrected_error": Reading("corrected_hardware_error", "the hardware logged an error and carried on"),
    "memory_uncorrected": Reading("machine_check", "host memory had an uncorrected error"),
    "memory_failure": Reading("machine_check", "the kernel gave up a page of corrupt host memory"),
    "memory_corrected": Reading("corrected_hardware_error", "host memory corrected an error"),
    "nvme_failed": Reading("nvme_failed", "the kernel gave up on the NVMe drive"),
    "nvme_down": Reading("nvme_timeout", "the NVMe controller stopped, and the kernel is resetting it"),
    "nvme_timeout": Reading("nvme_timeout", "an NVMe command timed out"),
    "hard_lockup": Reading("hard_lockup", "a CPU locked up with interrupts off"),
    "soft_lockup": Reading("kernel_stall", "a CPU was stuck in the kernel for many seconds"),
    "rcu_stall": Reading("kernel_stall", "a CPU held up the rest of the kernel (an RCU stall)"),
    "hung_task": Reading("kernel_stall", "a task was blocked in the kernel for minutes"),
}


@dataclass(eq=False)
class Finding:
    """All events of one kind and code on one device, in one boot."""

    event: Event
    """The worst of them."""
    reading: Reading
    severity: Severity
    action: Action | None
    count: int
    age: float
    first: int
    last: int
    followers: list["Finding"] = field(default_factory=list)

    @property
    def xid(self) -> int | None:
        return self.event["code"] if self.event["kind"] == "xid" else None

    @property
    def name(self) -> str:
        kind, code = self.event["kind"], self.event["code"]
        return str(kind) if code is None else f"{'SXid' if kind == 'sxid' else 'Xid'} {code}"

    @property
    def off_bus(self) -> bool:
        return self.reading.fault == "gpu_off_bus"

    @property
    def summary(self) -> str:
        device, meaning = self.event["device"], self.reading.meaning
        what = meaning[0].upper() + meaning[1:] if self.event["code"] is None else f"{self.name}: {meaning}"
        where = ", ".join(filter(None, [device, f"{self.count:,} times" if self.count > 1 else ""]))
        return f"{what} ({where})." if where else f"{what}."

    def signal(self, earlier_boot: bool) -> Signal:
        details = {"kind": self.event["kind"], "code": self.event["code"], "line": self.event["line"]}
        if self.reading.advice:
            details["nvidia_action"] = self.reading.advice
        if self.followers:
            details["follow_on"] = [
                {"name": each.name, "device": each.event["device"], "count": each.count, "line": each.event["line"]}
                for each in self.followers
            ]
        return Signal(
            self.reading.fault,
            self.summary,
            "kernel_log",
            self.severity,
            self.action,
            self.event["device"],
            self.xid,
            event=True,
            count=self.count,
            age=self.age,
            earlier_boot=earlier_boot,
            details=details,
        )


def read(event: Event) -> Reading:
    kind, code, words = event["kind"], event["code"], event["words"]
    if kind == "sxid":
        return read_sxid(code, event["level"])
    if kind != "xid":
        return KINDS[kind]
    if code == RECOVERY_XID and words:
        return RECOVERY.get(words[0], XIDS[code])
    if code in range(144, 151):
        return read_nvlink5(code, event["level"], words)
    return XIDS.get(code, UNKNOWN_XID)


def judge(events: Iterable[Event]) -> list[Finding]:
    """One finding for each kind, code and device among the events of one boot."""
    groups: dict[tuple[str, int | None, str], list[Event]] = {}
    for event in events:
        groups.setdefault((event["kind"], event["code"], event["device"]), []).append(event)
    # The driver says that a GPU fell off the bus more than once: as Xid 79, in words, and without its address.
    for kind, code, device in list(groups):
        if code == 79 and kind == "xid":
            groups.pop(("off_bus", None, device), None)
        if kind == "off_bus" and device:
            groups.pop(("off_bus", None, ""), None)
    return [_merge(group) for group in groups.values()]


def _merge(group: list[Event]) -> Finding:
    # An SXid repeats its code on lines of register values, which are not further errors.
    if group[0]["kind"] == "sxid":
        group = [event for event in group if event["level"]] or group
    latest = max(group, key=lambda event: (event["marks"][-1][1] or 0, event["marks"][-1][0]))
    withdrawn = latest["code"] == RECOVERY_XID and list(latest["words"]) == [0]
    worst = latest if withdrawn else max(group, key=lambda event: _weight(_verdict(event)))
    # A fresh harmless repeat must not make an old fatal one look new.
    alike = [event for event in group if _verdict(event) == _verdict(worst)]
    return Finding(
        worst,
        read(worst),
        *_verdict(worst),
        count=sum(event["count"] for event in group),
        age=min(event["age"] for event in alike),
        first=min(event["first"] for event in alike),
        last=max(event["marks"][-1][0] for event in alike),
    )


def _verdict(event: Event) -> Verdict:
    # A container with an old library logs this on a sound host. The GPU probe finds a real mismatch.
    if event["kind"] == "api_mismatch":
        return Severity.WARNING, None
    reading = read(event)
    fault = CATALOGUE[reading.fault]
    return fault.severity, Action.REBOOT if reading.advice == REBOOT else fault.action


def _weight(verdict: Verdict) -> tuple[int, int]:
    severity, action = verdict
    return severity.rank, weight(action)


def fold(findings: list[Finding]) -> list[Finding]:
    """The causes, worst first. Each holds its consequences, and takes the heaviest action among them."""
    causes: list[Finding] = []
    for finding in sorted(findings, key=_likeliest_cause_first):
        cause = next((cause for cause in causes if _explains(cause, finding)), None)
        if cause is None:
            causes.append(finding)
            continue
        cause.followers.append(finding)
        if finding.severity.quarantines:
            cause.severity = max(cause.severity, finding.severity, key=lambda severity: severity.rank)
            cause.action = heaviest([cause.action, finding.action])
            cause.age = min(cause.age, finding.age)
    return sorted(causes, key=lambda cause: _weight((cause.severity, cause.action)), reverse=True)


def _likeliest_cause_first(finding: Finding) -> tuple[bool, bool, int, bool, int]:
    follows = finding.xid in FOLLOW_ANY or finding.event["caused_by"] is not None
    return follows, not finding.off_bus, -finding.severity.rank, finding.xid not in (48, 94, 120), finding.first


def _explains(cause: Finding, effect: Finding) -> bool:
    near = cause.first - _FOLLOWS_WITHIN_USEC <= effect.last <= cause.last + _FOLLOWS_WITHIN_USEC
    # A cause that does not quarantine must not hide an effect that does.
    if not near or (effect.severity.quarantines and not cause.severity.quarantines):
        return False
    if cause.off_bus and effect.reading.fault in ("nvswitch_fatal", "nvswitch_notice", "nvlink_error"):
        return effect.first >= cause.first - _FOLLOWS_WITHIN_USEC  # Its links failed because it left.
    if cause.event["device"] != effect.event["device"]:
        # One GPU's fault can make the driver ask for a reboot on each of the others.
        return effect.xid == RECOVERY_XID and cause.off_bus
    if cause.off_bus:
        return effect.reading.fault in ("gpu_firmware_error", "gpu_timeout") or effect.xid in FOLLOW_ANY
    if cause.xid is None or effect.xid is None:
        return False
    if effect.xid in FOLLOW_ANY:
        return cause.xid not in FOLLOW_ANY
    return effect.event["caused_by"] == cause.xid or effect.xid in BRINGS.get(cause.xid, ())
