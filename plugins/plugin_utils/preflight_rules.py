"""The verdicts that a host's local pre-flight needs, worked out from the catalogue and the policy."""

from typing import Any

from ..module_utils.preflight.passive import event_key
from .core.faults.examine import examine
from .core.faults.gpu_health import ERROR_FAULTS, FLAG_FAULTS
from .core.faults.kernel_verdicts import KINDS
from .core.faults.settings import DetectionPolicy
from .core.faults.sxids import PART
from .core.faults.xids import RECOVERY, RECOVERY_XID
from .probing import packed_pynvml

_DRIVER_ERRORS = {"version_mismatch": "driver_mismatch", "driver_not_loaded": "driver_down"}


def preflight_settings(policy: DetectionPolicy) -> dict[str, Any]:
    """A finding is a miss only if a sweep would quarantine for it."""

    def quarantines(fault: str) -> bool:
        return policy.fault_class(fault).severity.quarantines

    states = {
        **FLAG_FAULTS,
        **{
            error: (fault, f"answers with the error: {error.replace('_', ' ')}")
            for error, fault in ERROR_FAULTS.items()
        },
        **{
            f"recovery {code}": (reading.fault, f"needs recovery: {reading.meaning}")
            for code, reading in RECOVERY.items()
            if reading.fault == "gpu_recovery_needed"
        },
    }
    ports = policy.expected_rdma_ports if quarantines("rdma_link_down") else 0
    return {
        "root": policy.host_root,
        "deadline": policy.probe_deadline,
        "pynvml": packed_pynvml(),
        "gpus": policy.expected_gpus,
        "gpu_states": {state: [fault, what] for state, (fault, what) in states.items() if quarantines(fault)},
        "driver_errors": {error: fault for error, fault in _DRIVER_ERRORS.items() if quarantines(fault)},
        "rdma_ports": list(ports) if isinstance(ports, tuple) else ports,
        "rdma_rate": (policy.expected_rdma_rate or 0) if quarantines("rdma_link_slow") else 0,
        "fatal_events": _fatal_events(policy),
    }


def _fatal_events(policy: DetectionPolicy) -> dict[str, str]:
    """Examine a log with one of each event. The GPU's own state shows what recovery the driver asks for now."""
    named = [
        *((kind, None, "") for kind in KINDS),
        *(("xid", code, "") for code in range(1, 256) if code != RECOVERY_XID),
        *(("sxid", code, level) for code in PART for level in ("fatal", "nonfatal")),
    ]
    rest = {"device": "", "words": [], "caused_by": None, "count": 1, "first": 0, "age": 0, "marks": [[0, 0]]}
    events = [{"kind": kind, "code": code, "level": level, **rest} for kind, code, level in named]
    # Each has a boot to itself, so that none is taken for the consequence of another.
    events = [{**event, "line": event_key(event), "boot_id": event_key(event)} for event in events]
    log = {"status": "ok", "detail": "", "cursor": {"boot_id": ""}, "gaps": [], "events": events}
    signals = examine({"boot_id": "", "uptime": 0, "probes": {"kernel_log": log}}, {}, policy, 0).signals
    return {signal.details["line"]: signal.fault for signal in signals if signal.event and signal.severity.quarantines}
