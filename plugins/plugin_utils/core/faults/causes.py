"""One root cause gives one fault.

An Xid is logged once, and what it leaves behind shows at every sweep. If that aftermath had a name of its own, a
site's consent for the Xid would not cover it. So the baseline remembers the Xid, and the aftermath takes its name.
"""

from dataclasses import replace
from typing import Any

from ..actions import REPAIRS, Action
from ..values import MINUTE
from .case import Case, make_signal
from .model import Scope, Severity, Signal

# How long an Xid waits for its aftermath to show.
_AFTERMATH_WITHIN = 10 * MINUTE

_MEMORY = frozenset({"gpu_remap_pending", "gpu_ecc_errors"})
_AFTERMATH = _MEMORY | {"gpu_off_bus", "gpu_missing", "gpu_recovery_needed", "gpu_timeout", "nvlink_down"}
# A GPU that has gone takes its peers' links with it, and can stall the driver.
_AFTER_A_LOSS = frozenset({"nvlink_down", "gpu_fabric_down", "gpu_recovery_needed", "gpu_query_failed", "nvml_hang"})
_LOSSES = ("gpu_off_bus", "gpu_missing")
_CONTAINED_XID = 94


def trace_causes(case: Case, events: list[Signal]) -> None:
    """Rewrite the GPU conditions found so far in the light of the kernel's events."""
    causes: dict[str, dict[str, Any]] = dict(case.old.get("causes", {})) if case.same_boot else {}
    for event in events:
        if _can_explain(case, event) and _weight(event.action) >= _weight(causes.get(event.device, {}).get("action")):
            verdict = {"severity": str(event.severity), "action": str(event.action or "")}
            causes[event.device] = {"fault": event.fault, "xid": event.xid, "at": case.now - event.age, **verdict}

    troubled = {signal.device for signal in case.signals}
    if "gpu" not in case.unknown:
        causes = {
            pci: was for pci, was in causes.items() if pci in troubled or case.now - was["at"] < _AFTERMATH_WITHIN
        }
    case.keep("causes", causes)

    if any(signal.fault in _LOSSES and signal.severity.quarantines for signal in case.signals):
        case.signals = [signal for signal in case.signals if signal.fault not in _AFTER_A_LOSS]
    merged: dict[tuple[str, str], Signal] = {}
    for found in case.signals:
        signal = _renamed(case, found, causes[found.device]) if found.device in causes else found
        merged.setdefault((signal.fault, signal.device), signal)
    case.signals = list(merged.values())


def _can_explain(case: Case, event: Signal) -> bool:
    if event.earlier_boot or not event.device or case.policy.fault_class(event.fault).scope is not Scope.GPU:
        return False
    return event.action is not None or event.xid == _CONTAINED_XID


def _weight(action: str | None) -> int:
    return REPAIRS.index(Action(action)) if action else -1


def _renamed(case: Case, signal: Signal, cause: dict[str, Any]) -> Signal:
    action = Action(cause["action"]) if cause["action"] else None
    if action is None:
        # After a contained error, NVIDIA lets the reset wait for a convenient time.
        explained = signal.fault in _MEMORY
    else:
        explained = signal.fault in _AFTERMATH and _weight(action) >= _weight(signal.action)
    if not explained:
        return signal
    renamed = make_signal(case.policy, cause["fault"], signal.summary, signal.probe, device=signal.device)
    return replace(renamed, xid=cause["xid"], severity=Severity(cause["severity"]), action=action)
