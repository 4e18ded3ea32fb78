"""From one host's facts to what they mean."""

from dataclasses import replace
from typing import Any

from .case import Case, Facts, make_signal
from .causes import trace_causes
from .gpu_health import examine_gpus
from .gpu_inventory import MODEL, SERIAL, UUID, take_inventory
from .kernel import read_signals
from .model import Examination, Gpu, Signal
from .network import examine_peers, examine_ports
from .settings import DetectionPolicy
from .site import examine_reports, examine_rules, label_signals
from .storage import examine_checkpoint, examine_disks, examine_drives
from .tenants import find_tenants

__all__ = ["examine", "label_signals", "make_signal"]


def examine(facts: dict[str, Any], baseline: dict[str, Any], policy: DetectionPolicy, now: float) -> Examination:
    """What the probes saw, against the last baseline (`{}` at first). `now` is on the controller's clock.

    It reports what is seen. Whether a fault has lasted, has cleared or is old is for the caller to follow.
    """
    probes, boot_id = facts["probes"], facts["boot_id"]
    case = Case(
        facts, probes, baseline, policy, now, {**baseline, "boot_id": boot_id}, baseline.get("boot_id") == boot_id
    )
    absent = {}
    for name, probe in probes.items():
        if probe["status"] == "absent":
            absent[name] = probe["detail"]
        elif probe["status"] != "ok":
            case.unknown[name] = probe["detail"]

    examine_gpus(case, take_inventory(case))
    events = _kernel_events(case)
    if events or case.signals or "causes" in baseline:
        trace_causes(case, events)
    case.signals[:0] = events
    examine_ports(case)
    examine_peers(case)
    examine_disks(case)
    examine_drives(case)
    for folder in policy.checkpoint_dirs:
        examine_checkpoint(case, folder)
    examine_reports(case)
    rules = examine_rules(case) if policy.rules else ()
    versions = _versions(case)

    slots = case.baseline.get("gpu", {})
    return Examination(
        signals=[_identified(signal, slots, baseline.get("gpu", {})) for signal in case.signals],
        answered=frozenset((*probes, *rules)).difference(case.unknown),
        unknown=case.unknown,
        absent={name: detail for name, detail in absent.items() if name not in case.unknown},
        baseline=case.baseline,
        boot_id=boot_id,
        gpus=tuple([Gpu(address, slot[UUID], slot[SERIAL], slot[MODEL]) for address, slot in slots.items()]),
        tenants=find_tenants(case),
        versions=versions,
        changes=case.changes,
    )


def _kernel_events(case: Case) -> list[Signal]:
    if "kernel_log" not in case.probes:
        return []
    policy = case.policy
    events, cursor = read_signals(case.probes["kernel_log"], case.old.get("kernel_log"), policy.xids)
    case.keep("kernel_log", cursor)
    for index, event in enumerate(events):
        severity, action = event.severity, event.action
        # What the site says of an Xid wins over what it says of the Xid's class.
        if event.fault in policy.faults and event.xid not in policy.xids:
            severity, action = policy.faults[event.fault].verdict(severity, action)
        events[index] = replace(event, severity=severity, action=action, domains=policy.domains)
    return events


def _identified(signal: Signal, slots: Facts, earlier_slots: Facts) -> Signal:
    """Name the GPU. An event from before a reboot belongs to the one that was in the slot then."""
    slot = (earlier_slots if signal.earlier_boot else slots).get(signal.device)
    if not slot or not slot[UUID]:
        return signal
    return replace(signal, details={**signal.details, "uuid": slot[UUID], "serial": slot[SERIAL]})


def _versions(case: Case) -> dict[str, str]:
    """Those that cannot be read now keep their last known value."""
    host, gpu, rdma = (case.answer(name) or {} for name in ("host", "gpu", "rdma"))
    seen = {
        "driver": gpu.get("driver"),
        "driver library": host.get("nvidia_library"),
        "kernel": host.get("kernel"),
        "BIOS": host.get("bios"),
        "GPU firmware": ", ".join(sorted({each["vbios"] for each in gpu.get("gpus", ())} - {""})),
        "NIC firmware": ", ".join(sorted({each["firmware"] for each in rdma.get("ports", ())} - {""})),
    }
    old: dict[str, str] = case.old.get("versions", {})
    versions = old | {name: version for name, version in seen.items() if version}
    if versions != old:
        case.changes += [
            f"{name} changed from {was} to {versions[name]}" for name, was in old.items() if was != versions[name]
        ]
    case.keep("versions", versions)

    if machine := host.get("serial") or host.get("uuid"):
        if case.old.get("machine", machine) != machine:
            case.changes.append("the machine was replaced")
        case.baseline["machine"] = machine
    return versions
