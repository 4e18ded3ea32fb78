"""The condition of the GPUs that are there."""

from statistics import median_low

from ..actions import Action
from .counters import COUNTERS
from .exam import Exam, Facts
from .gpu_inventory import NVLINKS, UUID
from .xids import REBOOT, RECOVERY

HARDWARE_SLOWDOWN, SOFTWARE_THERMAL, HARDWARE_THERMAL, POWER_BRAKE = 0x8, 0x20, 0x40, 0x80
_SLOWED = HARDWARE_SLOWDOWN | SOFTWARE_THERMAL | HARDWARE_THERMAL | POWER_BRAKE
BUSY_PERCENT = 50
MAX_RETIRED_PAGES = 63

FLAG_FAULTS = {
    "remap_failed": ("gpu_worn_out", "could not remap a bad row of memory"),
    "sram_threshold": ("gpu_worn_out", "is past the threshold of uncorrectable SRAM errors"),
    "remap_pending": ("gpu_remap_pending", "has a row remap that waits for a reset"),
    "repair_pending": ("gpu_remap_pending", "has a channel or TPC repair that waits for a reset"),
    "retirement_pending": ("gpu_remap_pending", "has a page retirement that waits for a reset"),
}
ERROR_FAULTS = {"reset_required": "gpu_recovery_needed", "insufficient_power": "gpu_power", "timeout": "gpu_timeout"}
# No verdict rests on these calls.
_DESCRIPTIVE = ("Serial", "VbiosVersion", "PersistenceMode", "Temperature", "UtilizationRates", "RunningProcesses")


def examine_gpus(exam: Exam, gpus: list[Facts]) -> None:
    if not gpus:
        return
    for gpu in gpus:
        if gpu["errors"]:
            _errors(exam, gpu)
        if gpu["flags"] or gpu["counters"]:
            _memory(exam, gpu)
        if gpu["recovery"]:
            _recovery(exam, gpu)
        if (gpu["clock_events"] or 0) & _SLOWED:
            _clocks(exam, gpu)
    known = exam.old.get("gpu", {})
    replaced = {gpu["pci"] for gpu in gpus if (slot := known.get(gpu["pci"])) is None or slot[UUID] != gpu["uuid"]}
    for address, fault, summary in exam.growing("gpu", {gpu["pci"]: _readings(gpu) for gpu in gpus}, replaced):
        exam.report(fault, summary, "gpu", address)
    _pcie_widths(exam, gpus)
    _nvlinks(exam, gpus)
    _fabric(exam, gpus)


def _report(exam: Exam, gpu: Facts, fault: str, what: str) -> None:
    if not any(signal.fault == fault and signal.device == gpu["pci"] for signal in exam.signals):
        exam.report(fault, f"GPU {gpu['pci']} {what}.", "gpu", gpu["pci"])


def _readings(gpu: Facts) -> Facts:
    """After a failed call, a counter that is not listed is unread, and not zero."""
    counters: Facts = gpu["counters"]
    if not gpu["errors"] or all(call.endswith(_DESCRIPTIVE) for call in gpu["errors"]):
        return counters
    return {name: None for name, counter in COUNTERS.items() if counter.fault.startswith("gpu_")} | counters


def _errors(exam: Exam, gpu: Facts) -> None:
    for call, error in gpu["errors"].items():
        what = f"answers {call} with the error: {error.replace('_', ' ')}"
        if error in ERROR_FAULTS:
            _report(exam, gpu, ERROR_FAULTS[error], what)
        elif error == "corrupted_inforom" or not call.endswith(_DESCRIPTIVE):
            exam.unknown["gpu"] = f"GPU {gpu['pci']} {what}"
            if error != "no_permission":
                _report(exam, gpu, "gpu_query_failed", what)


def _memory(exam: Exam, gpu: Facts) -> None:
    found = [meaning for flag, meaning in FLAG_FAULTS.items() if flag in gpu["flags"]]
    if (pages := gpu["counters"].get("retired_pages", 0)) >= MAX_RETIRED_PAGES:
        found.insert(0, ("gpu_worn_out", f"has retired {pages} pages of memory"))
    if found:
        _report(exam, gpu, *found[0])


def _recovery(exam: Exam, gpu: Facts) -> None:
    reading = RECOVERY.get(gpu["recovery"])
    if reading is None or reading.fault != "gpu_recovery_needed":
        asked = reading.meaning if reading else f"the driver asks for recovery action {gpu['recovery']}"
        _report(exam, gpu, "gpu_query_failed", f"needs what no repair here does: {asked}")
        return
    action = exam.policy.fault_class(reading.fault).action
    if action is Action.RESET_GPU and reading.advice == REBOOT:
        action = Action.REBOOT
    exam.report(reading.fault, f"GPU {gpu['pci']}: {reading.meaning}.", "gpu", gpu["pci"], action=action)


def _is_busy(gpu: Facts) -> bool:
    # Under MIG the driver gives no utilization.
    return bool(gpu["processes"] if gpu["utilization"] is None else gpu["utilization"] >= BUSY_PERCENT)


def _clocks(exam: Exam, gpu: Facts) -> None:
    events, heat = gpu["clock_events"], f" at {gpu['temperature']} °C" if gpu["temperature"] else ""
    if events & POWER_BRAKE:
        _report(exam, gpu, "gpu_power", "is slowed by the power brake")
    elif events & (HARDWARE_THERMAL | HARDWARE_SLOWDOWN):
        _report(exam, gpu, "gpu_thermal", f"is in hardware slowdown{heat}")
    elif _is_busy(gpu):
        _report(exam, gpu, "gpu_running_hot", f"has lowered its clocks{heat}")


def _pcie_widths(exam: Exam, gpus: list[Facts]) -> None:
    """An idle GPU may narrow its link by design. One caught under load stays faulty, idle too, until it widens."""
    caught = exam.old.get("narrow_links", ()) if exam.same_boot else ()
    shown = exam.old.get("pcie_widths", {})
    best = {pci: shown.get(pci, 0) for pci in exam.baseline.get("gpu", {})}
    best |= {gpu["pci"]: max(shown.get(gpu["pci"], 0), gpu["pcie_width"] or 0) for gpu in gpus}
    exam.keep("pcie_widths", best)
    narrow = []
    for gpu in gpus:
        width, full = gpu["pcie_width"], gpu["pcie_max_width"]
        if width and full and width < full and (gpu["uuid"] in caught or _is_busy(gpu)):
            narrow.append(gpu["uuid"])
            # Some machines give all of their slots, or half of them, fewer lanes than the card has.
            usual = median_low(best[other["pci"]] for other in gpus if other["model"] == gpu["model"])
            if width < (due := min(full, max(best[gpu["pci"]], usual))):
                _report(exam, gpu, "gpu_pcie_narrow", f"has a PCIe link of x{width}, and should have x{due}")
            else:
                _report(exam, gpu, "gpu_pcie_limited", f"has a PCIe link of x{width}, and could use x{full}")
    exam.keep("narrow_links", narrow)


def _nvlinks(exam: Exam, gpus: list[Facts]) -> None:
    slots = exam.baseline.get("gpu", {})
    for gpu in gpus:
        up = gpu["nvlinks"]
        # MIG turns the links off.
        if up is not None and not gpu["mig"] and up < slots[gpu["pci"]][NVLINKS]:
            _report(exam, gpu, "nvlink_down", f"has {up} active NVLinks, and had {slots[gpu['pci']][NVLINKS]}")
    if len({gpu["nvlinks"] for gpu in gpus}) == 1:
        return
    for gpu in gpus:
        best = max(other["nvlinks"] or 0 for other in gpus if other["model"] == gpu["model"])
        # A PCIe card with no bridge has no active link, beside cards that have one.
        if (
            gpu["nvlinks"] is not None
            and not gpu["mig"]
            and gpu["nvlinks"] < best
            and (gpu["nvlinks"] or gpu["fabric"])
        ):
            _report(exam, gpu, "nvlink_down", f"has {gpu['nvlinks']} active NVLinks, and its neighbours have {best}")


def _fabric(exam: Exam, gpus: list[Facts]) -> None:
    # MIG takes a GPU out of the fabric.
    states = {gpu["fabric"] for gpu in gpus if not gpu["mig"]}
    if trouble := states - {"", "ready"}:
        outside = [gpu["pci"] for gpu in gpus if gpu["fabric"] in trouble]
        state = min(trouble).replace("_", " ")
        summary = f"{len(outside)} of {len(gpus)} GPUs are outside the NVLink fabric (state: {state})."
        exam.report("gpu_fabric_down", summary, "gpu", details={"gpus": outside})
    elif states == {""} and _lacks_fabric_manager(exam):
        exam.report("gpu_fabric_down", "The host has NVSwitches, and the fabric manager is not running.", "gpu")


def _lacks_fabric_manager(exam: Exam) -> bool:
    """Before Hopper a GPU does not report its fabric, so look for the daemon that holds the switches."""
    bus, tenants = exam.answer("pci"), exam.answer("tenants")
    if not (bus and bus["nvswitches"] and tenants):
        return False
    return not any(process["name"].startswith("nv-fabricmanage") for process in tenants["processes"])
