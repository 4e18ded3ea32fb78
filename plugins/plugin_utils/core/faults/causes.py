"""One root cause gives one fault.

An Xid is logged once, and what it leaves behind shows at every sweep. If that aftermath had a name of its own, a
site's consent for the Xid would not cover it. So the baseline remembers the Xid, and the aftermath takes its name.
"""

from dataclasses import replace
from typing import Any

from ..actions import Action, weight
from ..values import MINUTE
from .exam import Exam, make_signal
from .model import Scope, Severity, Signal

# How long an Xid waits for its aftermath to show.
_AFTERMATH_WITHIN = 10 * MINUTE

_MEMORY = frozenset({"gpu_remap_pending", "gpu_ecc_errors"})
_AFTERMATH = _MEMORY | {"gpu_off_bus", "gpu_missing", "gpu_recovery_needed", "gpu_timeout", "nvlink_down"}
# A GPU that has gone takes its peers' links with it, and can stall the driver.
_AFTER_A_LOSS = frozenset({"nvlink_down", "gpu_fabric_down", "gpu_recovery_needed", "gpu_query_failed", "nvml_hang"})
LOSSES = ("gpu_off_bus", "gpu_missing")
_CONTAINED_XID = 94


def trace_causes(exam: Exam, events: list[Signal]) -> None:
    """Rewrite the GPU conditions found so far in the light of the kernel's events."""
    causes: dict[str, dict[str, Any]] = dict(exam.old.get("causes", {})) if exam.same_boot else {}
    for event in events:
        if _can_explain(exam, event) and weight(event.action) >= weight(causes.get(event.device, {}).get("action")):
            verdict = {"severity": str(event.severity), "action": str(event.action or "")}
            causes[event.device] = {"fault": event.fault, "xid": event.xid, "at": exam.now - event.age, **verdict}

    found = exam.signals
    if any(signal.fault in LOSSES and signal.severity.quarantines for signal in found):
        found = [signal for signal in found if signal.fault not in _AFTER_A_LOSS]
    elif lost := [address for address, cause in causes.items() if cause["fault"] == "gpu_off_bus"]:
        found = [
            replace(signal, fault="gpu_off_bus", device=lost[0]) if signal.fault in _AFTER_A_LOSS else signal
            for signal in found
        ]
    merged: dict[tuple[str, str], Signal] = {}
    for signal in found:
        named = _renamed(exam, signal, causes[signal.device]) if signal.device in causes else signal
        merged.setdefault((named.fault, named.device), named)
    exam.signals = list(merged.values())

    if "gpu" not in exam.unknown:
        troubled = {signal.device for signal in found}
        causes = {
            pci: was for pci, was in causes.items() if pci in troubled or exam.now - was["at"] < _AFTERMATH_WITHIN
        }
    exam.keep("causes", causes)


def _can_explain(exam: Exam, event: Signal) -> bool:
    if event.earlier_boot or not event.device or exam.policy.fault_class(event.fault).scope is not Scope.GPU:
        return False
    return event.action is not None or event.xid == _CONTAINED_XID


def _renamed(exam: Exam, signal: Signal, cause: dict[str, Any]) -> Signal:
    action = Action(cause["action"]) if cause["action"] else None
    if action is None:
        # After a contained error, NVIDIA lets the reset wait for a convenient time.
        explained = signal.fault in _MEMORY
    else:
        explained = signal.fault in _AFTERMATH and weight(action) >= weight(signal.action)
    if not explained:
        return signal
    renamed = make_signal(exam.policy, cause["fault"], signal.summary, signal.probe, device=signal.device)
    return replace(renamed, xid=cause["xid"], severity=Severity(cause["severity"]), action=action)
