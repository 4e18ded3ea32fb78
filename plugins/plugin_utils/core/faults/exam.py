"""One examination in progress: what it reads, and what it has found so far."""

from dataclasses import dataclass, field
from typing import Any

from .counters import COUNTERS, Sample, follow
from .model import Signal
from .settings import DetectionPolicy

Facts = dict[str, Any]


def make_signal(policy: DetectionPolicy, fault: str, summary: str, probe: str, **fields: Any) -> Signal:
    """A signal with its class's severity and action. A device's own `domains` replace the host's of that kind."""
    fault_class = policy.fault_class(fault)
    own = tuple(fields.pop("domains", ()))
    kinds = {domain.partition(":")[0] for domain in own}
    domains = (*own, *(domain for domain in policy.domains if domain.partition(":")[0] not in kinds))
    fields = {"severity": fault_class.severity, "action": fault_class.action, **fields}
    return Signal(fault, summary, probe, domains=domains, **fields)


@dataclass(slots=True)
class Exam:
    facts: Facts
    probes: dict[str, Facts]
    old: Facts
    policy: DetectionPolicy
    now: float
    baseline: Facts
    """Starts as a shallow copy of `old`, so parts are replaced and never edited."""
    same_boot: bool
    unknown: dict[str, str] = field(default_factory=dict)
    signals: list[Signal] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    def answer(self, probe: str) -> Facts | None:
        facts = self.probes.get(probe)
        return facts if facts and facts["status"] in ("ok", "absent") else None

    def report(self, fault: str, summary: str, probe: str, device: str = "", **fields: Any) -> None:
        self.signals.append(make_signal(self.policy, fault, summary, probe, device=device, **fields))

    def keep(self, part: str, value: Any) -> None:
        if value:
            self.baseline[part] = value
        else:
            self.baseline.pop(part, None)

    def growing(self, probe: str, readings: dict[str, Facts], replaced: set[str]) -> list[tuple[str, str, str]]:
        """Follow each device's counters. Returns the device, fault and a sentence for those past their limits."""
        part, boot_id = f"{probe}_counters", self.facts["boot_id"]
        old = self.old.get(part, {})
        # Counters start again at a boot, and links flap while they come up.
        comparable = old.get("boot_id") == boot_id[:8]
        records = dict(old.get("devices", {})) if comparable else {}
        found = []
        for device, values in readings.items():
            if not values and device not in records:
                continue
            before = records.pop(device, {})
            sample = Sample(self.now, self.facts["uptime"], self.policy.counter_limits, self.policy.counter_quiet)
            if record := follow(before if comparable and device not in replaced else None, values, sample):
                records[device] = record
            grown: dict[str, list[str]] = {}
            for name, (_, amount) in record.get("over", {}).items():
                grown.setdefault(COUNTERS[name].fault, []).append(f"{name} grew by {amount:,}")
            found += [
                (device, fault, f"On {device}, {' and '.join(how)} within an hour.") for fault, how in grown.items()
            ]
        self.keep(part, readings and {"boot_id": boot_id[:8], "devices": records})
        return found
