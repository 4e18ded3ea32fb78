"""The condition of the GPUs that are there."""

from ..actions import Action
from .case import Case, Facts
from .gpu_inventory import NVLINKS, UUID
from .xids import REBOOT, RECOVERY

HARDWARE_SLOWDOWN, SOFTWARE_THERMAL, HARDWARE_THERMAL, POWER_BRAKE = 0x8, 0x20, 0x40, 0x80
_SLOWED = HARDWARE_SLOWDOWN | SOFTWARE_THERMAL | HARDWARE_THERMAL | POWER_BRAKE
BUSY_PERCENT = 50
MAX_RETIRED_PAGES = 63

_FLAGS = {
    "remap_failed": ("gpu_worn_out", "could not remap a bad row of memory"),
    "sram_threshold": ("gpu_worn_out", "is past the threshold of uncorrectable SRAM errors"),
    "remap_pending": ("gpu_remap_pending", "has a row remap that waits for a reset"),
    "repair_pending": ("gpu_remap_pending", "has a channel or TPC repair that waits for a reset"),
    "retirement_pending": ("gpu_remap_pending", "has a page retirement that waits for a reset"),
}
_ERRORS = {"reset_required": "gpu_recovery_needed", "insufficient_power": "gpu_power", "timeout": "gpu_timeout"}
# No verdict rests on these calls.
_DESCRIPTIVE = ("Serial", "VbiosVersion", "Temperature", "UtilizationRates", "RunningProcesses")


def examine_gpus(case: Case, gpus: list[Facts]) -> None:
    if not gpus:
        return
    for gpu in gpus:
        if gpu["errors"]:
            _errors(case, gpu)
        if gpu["flags"] or gpu["counters"]:
            _memory(case, gpu)
        if gpu["recovery"]:
            _recovery(case, gpu)
        if (gpu["clock_events"] or 0) & _SLOWED:
            _clocks(case, gpu)
    known = case.old.get("gpu", {})
    replaced = {gpu["pci"] for gpu in gpus if (slot := known.get(gpu["pci"])) is None or slot[UUID] != gpu["uuid"]}
    for address, fault, summary in case.growing("gpu", {gpu["pci"]: _readings(gpu) for gpu in gpus}, replaced):
        case.report(fault, summary, "gpu", address)
    _pcie_widths(case, gpus)
    _nvlinks(case, gpus)
    _fabric(case, gpus)


def _report(case: Case, gpu: Facts, fault: str, what: str) -> None:
    if not any(signal.fault == fault and signal.device == gpu["pci"] for signal in case.signals):
        case.report(fault, f"GPU {gpu['pci']} {what}.", "gpu", gpu["pci"])


def _readings(gpu: Facts) -> Facts:
    """After a failed call, a counter that is not listed is unread, and not zero."""
    counters: Facts = gpu["counters"]
    if not gpu["errors"]:
        return counters
    unread = ("ecc_corrected", "ecc_uncorrected", "pcie_replays", "nvlink_crc_errors", "nvlink_recoveries")
    return {**dict.fromkeys(unread), **counters}


def _errors(case: Case, gpu: Facts) -> None:
    for call, error in gpu["errors"].items():
        what = f"answers {call} with the error: {error.replace('_', ' ')}"
        if error in _ERRORS:
            _report(case, gpu, _ERRORS[error], what)
        elif error == "corrupted_inforom" or not call.endswith(_DESCRIPTIVE):
            case.unknown["gpu"] = f"GPU {gpu['pci']} {what}"
            if error != "no_permission":
                _report(case, gpu, "gpu_query_failed", what)


def _memory(case: Case, gpu: Facts) -> None:
    found = [meaning for flag, meaning in _FLAGS.items() if flag in gpu["flags"]]
    if (pages := gpu["counters"].get("retired_pages", 0)) >= MAX_RETIRED_PAGES:
        found.insert(0, ("gpu_worn_out", f"has retired {pages} pages of memory"))
    if found:
        _report(case, gpu, *found[0])


def _recovery(case: Case, gpu: Facts) -> None:
    reading = RECOVERY.get(gpu["recovery"])
    if reading is None or reading.fault != "gpu_recovery_needed":
        asked = reading.meaning if reading else f"the driver asks for recovery action {gpu['recovery']}"
        _report(case, gpu, "gpu_query_failed", f"needs what no repair here does: {asked}")
        return
    action = case.policy.fault_class(reading.fault).action
    if action is Action.RESET_GPU and reading.advice == REBOOT:
        action = Action.REBOOT
    case.report(reading.fault, f"GPU {gpu['pci']}: {reading.meaning}.", "gpu", gpu["pci"], action=action)


def _is_busy(gpu: Facts) -> bool:
    # Under MIG the driver gives no utilization.
    return bool(gpu["processes"] if gpu["utilization"] is None else gpu["utilization"] >= BUSY_PERCENT)


def _clocks(case: Case, gpu: Facts) -> None:
    events, heat = gpu["clock_events"], f" at {gpu['temperature']} °C" if gpu["temperature"] else ""
    if events & POWER_BRAKE:
        _report(case, gpu, "gpu_power", "is slowed by the power brake")
    elif events & (HARDWARE_THERMAL | HARDWARE_SLOWDOWN):
        _report(case, gpu, "gpu_thermal", f"is in hardware slowdown{heat}")
    elif _is_busy(gpu):
        _report(case, gpu, "gpu_running_hot", f"has lowered its clocks{heat}")


def _pcie_widths(case: Case, gpus: list[Facts]) -> None:
    """An idle GPU may narrow its link by design. One caught under load stays faulty, idle too, until it widens."""
    caught = case.old.get("narrow_links", ()) if case.same_boot else ()
    narrow = []
    for gpu in gpus:
        width, full = gpu["pcie_width"], gpu["pcie_max_width"]
        if width and full and width < full and (gpu["uuid"] in caught or _is_busy(gpu)):
            narrow.append(gpu["uuid"])
            _report(case, gpu, "gpu_pcie_narrow", f"has a PCIe link of x{width}, and should have x{full}")
    case.keep("narrow_links", narrow)


def _nvlinks(case: Case, gpus: list[Facts]) -> None:
    slots = case.baseline.get("gpu", {})
    for gpu in gpus:
        up = gpu["nvlinks"]
        # MIG turns the links off.
        if up is not None and not gpu["mig"] and up < slots[gpu["pci"]][NVLINKS]:
            _report(case, gpu, "nvlink_down", f"has {up} active NVLinks, and had {slots[gpu['pci']][NVLINKS]}")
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
            _report(case, gpu, "nvlink_down", f"has {gpu['nvlinks']} active NVLinks, and its neighbours have {best}")


def _fabric(case: Case, gpus: list[Facts]) -> None:
    states = {gpu["fabric"] for gpu in gpus}
    if states == {"ready"}:
        return
    bus, tenants = case.answer("pci"), case.answer("tenants")
    if outside := [gpu for gpu in gpus if gpu["fabric"] not in ("", "ready") and not gpu["mig"]]:
        state = outside[0]["fabric"].replace("_", " ")
        summary = f"{len(outside)} of {len(gpus)} GPUs are outside the NVLink fabric: registration is {state}."
        case.report("gpu_fabric_down", summary, "gpu", details={"gpus": [gpu["pci"] for gpu in outside]})
    # Before Hopper a GPU does not report its fabric, so look for the daemon that holds the switches.
    elif states == {""} and bus and bus["nvswitches"] and tenants and not all(gpu["mig"] for gpu in gpus):
        if not any(process["name"].startswith("nv-fabricmanage") for process in tenants["processes"]):
            case.report("gpu_fabric_down", "The host has NVSwitches, and the fabric manager is not running.", "gpu")
