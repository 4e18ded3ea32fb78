"""From one host's facts to what they mean."""

from dataclasses import replace
from typing import Any

from .causes import trace_causes
from .exam import Exam, Facts, make_signal
from .gpu_health import examine_gpus
from .gpu_inventory import MODEL, SERIAL, UUID, take_inventory
from .kernel import read_signals
from .model import Examination, Gpu, Signal
from .network import examine_connections, examine_peers, examine_ports
from .settings import DetectionPolicy
from .site import examine_reports, examine_rules, label_signals
from .storage import examine_checkpoint, examine_disks, examine_drives
from .tenants import find_tenants

__all__ = ["after_repair", "examine", "label_signals", "make_signal"]

MACHINE_REPLACED = "the machine was replaced"


def examine(facts: dict[str, Any], baseline: dict[str, Any], policy: DetectionPolicy, now: float) -> Examination:
    """What the probes saw, against the last baseline (`{}` at first). `now` is on the controller's clock.

    It reports what is seen. Whether a fault has lasted, has cleared or is old is for the caller to follow.
    """
    probes, boot_id = facts["probes"], facts["boot_id"]
    exam = Exam(
        facts, probes, baseline, policy, now, {**baseline, "boot_id": boot_id}, baseline.get("boot_id") == boot_id
    )
    absent = {}
    for name, probe in probes.items():
        if probe["status"] == "absent":
            absent[name] = probe["detail"]
        elif probe["status"] != "ok":
            exam.unknown[name] = probe["detail"]
    # A long-running host has often dropped the start of its log. That is worth showing, and is no failure.
    if gaps := probes.get("kernel_log", {}).get("gaps"):
        absent["kernel_log_history"] = "; ".join(gaps)
    if probes.get("tenants", {}).get("sockets_unread"):
        absent["job_peers"] = "there are too many sockets to read them all"

    examine_gpus(exam, take_inventory(exam))
    events = _kernel_events(exam)
    if events or exam.signals or "causes" in baseline:
        trace_causes(exam, events)
    exam.signals[:0] = events
    examine_ports(exam)
    examine_peers(exam)
    examine_connections(exam)
    examine_disks(exam)
    examine_drives(exam)
    exam.keep("checkpoints", {folder: examine_checkpoint(exam, folder) for folder in policy.checkpoint_dirs})
    examine_reports(exam)
    examine_rules(exam)
    versions = _versions(exam)

    slots = exam.baseline.get("gpu", {})
    return Examination(
        signals=[_identified(signal, slots, baseline.get("gpu", {})) for signal in exam.signals],
        unknown=exam.unknown,
        absent={name: detail for name, detail in absent.items() if name not in exam.unknown},
        baseline=exam.baseline,
        boot_id=boot_id,
        gpus=tuple([Gpu(address, slot[UUID], slot[SERIAL], slot[MODEL]) for address, slot in slots.items()]),
        tenants=find_tenants(exam),
        versions=versions,
        changes=exam.changes,
        control_plane=[name for name in probes.get("tenants", {}).get("servers", ()) if name != "postgres"],
    )


def after_repair(baseline: dict[str, Any]) -> dict[str, Any]:
    """The baseline without its memory of symptoms. Swapping a cable is itself a flap, and needs no reboot."""
    symptoms = ("gpu_counters", "rdma_counters", "narrow_links", "causes")
    return {part: value for part, value in baseline.items() if part not in symptoms}


def _kernel_events(exam: Exam) -> list[Signal]:
    if "kernel_log" not in exam.probes:
        return []
    policy = exam.policy
    events, cursor = read_signals(exam.probes["kernel_log"], exam.old.get("kernel_log"), policy.xids)
    exam.keep("kernel_log", cursor)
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


def _versions(exam: Exam) -> dict[str, str]:
    """Those that cannot be read now keep their last known value."""
    host, gpu, rdma = (exam.answer(name) or {} for name in ("host", "gpu", "rdma"))
    seen = {
        "driver": gpu.get("driver"),
        "driver library": host.get("nvidia_library"),
        "kernel": host.get("kernel"),
        "BIOS": host.get("bios"),
        "GPU firmware": ", ".join(sorted({each["vbios"] for each in gpu.get("gpus", ())} - {""})),
        "NIC firmware": ", ".join(sorted({each["firmware"] for each in rdma.get("ports", ())} - {""})),
    }
    old: dict[str, str] = exam.old.get("versions", {})
    versions = old | {name: version for name, version in seen.items() if version}
    if versions != old:
        exam.changes += [
            f"{name} changed from {was} to {versions[name]}" for name, was in old.items() if was != versions[name]
        ]
    exam.keep("versions", versions)

    if machine := host.get("serial") or host.get("uuid"):
        if exam.old.get("machine", machine) != machine:
            exam.changes.append(MACHINE_REPLACED)
        exam.baseline["machine"] = machine
    return versions
