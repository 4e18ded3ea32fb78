"""Whether the driver works, and every GPU is there."""

from typing import Any

from .exam import Exam, Facts

# What the baseline keeps of each GPU, as a list, by PCI address.
Slots = dict[str, list[Any]]
UUID, SERIAL, MODEL, MINOR, NVLINKS = range(5)

_PASSED_THROUGH = "vfio-pci"


def take_inventory(exam: Exam) -> list[Facts]:
    """Report what is missing, and update the known slots. Returns the GPUs that can be examined."""
    probe, bus = exam.probes.get("gpu"), exam.answer("pci")
    drivers: dict[str, str] = bus["gpus"] if bus else {}
    silent = [address for address in (bus["silent"] if bus else ()) if drivers[address] != _PASSED_THROUGH]
    known: Slots = {pci: slot for pci, slot in exam.old.get("gpu", {}).items() if drivers.get(pci) != _PASSED_THROUGH}
    for address in silent:
        exam.report("gpu_off_bus", f"GPU {address} no longer answers on the PCIe bus.", "gpu", address)
    if probe is None:
        return []
    if probe["status"] not in ("ok", "absent") or "error" in probe:
        on_bus = [address for address, driver in drivers.items() if driver != _PASSED_THROUGH]
        if silent or _driver_failed(exam, probe, on_bus, known):
            return []

    listed = probe.get("gpus", [])
    present = [gpu for gpu in listed if gpu["pci"] and not (gpu["errors"] and _is_lost(gpu))]
    if silent:
        present = [gpu for gpu in present if gpu["pci"] not in silent]
    slots = {gpu["pci"]: _slot(gpu, known.get(gpu["pci"])) for gpu in present}
    # A GPU that the kernel gave to the driver is expected even on the first sweep.
    unused = [pci for pci, driver in drivers.items() if pci not in slots and (driver == "nvidia" or pci in silent)]
    expected = exam.policy.expected_gpus
    if expected is None:
        expected = max(len(known), len(slots) + len(unused), len(listed))
    if len(slots) < expected:
        slots |= _report_missing(exam, expected, slots, known, unused, silent, lost=len(listed) > len(present))
    if slots != known:
        _note_changes(exam, known, slots)
    exam.keep("gpu", slots)
    return present


def _is_lost(gpu: Facts) -> bool:
    return "gpu_is_lost" in gpu["errors"].values()


def _slot(gpu: Facts, was: list[Any] | None) -> list[Any]:
    slot = [gpu["uuid"], gpu["serial"], gpu["model"], gpu["minor"], gpu["nvlinks"] or 0]
    if was and was != slot and gpu["uuid"] in (was[UUID], ""):
        # A question that went unanswered this time does not make it another GPU.
        slot = [before if now in ("", None) else now for now, before in zip(slot, was, strict=True)]
        slot[NVLINKS] = max(slot[NVLINKS], was[NVLINKS])
    return slot


def _driver_failed(exam: Exam, probe: Facts, on_bus: list[str], known: Slots) -> bool:
    """Report why NVML gave no list. False if that is only because the host has no GPU on its bus."""
    error, expected = probe.get("error"), exam.policy.expected_gpus
    had_gpus = bool(known) if expected is None else expected > 0
    if probe["status"] == "hung":
        exam.report("nvml_hang", f"The NVIDIA driver hangs: {probe['detail']}.", "gpu")
    elif error == "version_mismatch":
        exam.report("driver_mismatch", "NVML cannot start: its library and the kernel module differ in version.", "gpu")
    elif probe["status"] == "absent" and not on_bus and exam.answer("pci"):
        return False
    elif error and probe["status"] != "denied":
        if probe["status"] == "absent":
            exam.unknown["gpu"] = probe["detail"]
        # A library that was never found may sit where the probe does not look.
        if had_gpus or (on_bus and error != "library_not_found" and expected is None):
            exam.report("driver_down", f"The GPUs cannot be used: {probe['detail']}.", "gpu")
    return True


def _report_missing(
    exam: Exam, expected: int, slots: Slots, known: Slots, unused: list[str], silent: list[str], lost: bool
) -> Slots:
    """Returns the slots to remember as missing."""
    uuids, short = {slot[UUID] for slot in slots.values()}, expected - len(slots)
    gone = {pci: slot for pci, slot in known.items() if pci not in slots and slot[UUID] not in uuids}
    if len(gone) < short:
        gone |= {pci: ["", "", "", None, 0] for pci in unused if pci not in gone}
    count = f"the host has {len(slots)} of {expected} GPUs"
    # When more slots are empty than GPUs are missing, the host was renumbered, and none of them can be blamed.
    named = list(gone) if len(gone) <= short else []
    for address in named:
        if address not in silent:
            fault, what = ("gpu_off_bus", "is lost to the driver") if lost else ("gpu_missing", "is missing")
            exam.report(fault, f"GPU {address} {what}: {count}.", "gpu", address)
    if len({*named, *silent}) < short:
        exam.report("gpu_off_bus" if lost and not named else "gpu_missing", f"Not every GPU is there: {count}.", "gpu")
    return dict(list(gone.items())[:short])


def _note_changes(exam: Exam, known: Slots, slots: Slots) -> None:
    before = {slot[UUID] for slot in known.values()}
    for address, slot in slots.items():
        # A slot whose GPU was lost before it was ever named has not changed when that GPU answers.
        if known and slot[UUID] and slot[UUID] not in before and (address not in known or known[address][UUID]):
            exam.changes.append(f"GPU {address} was {'replaced' if address in known else 'added'}")
