"""GPUs as the driver sees them, through NVIDIA's pynvml.

The controller sends only the parts of pynvml that this file names, so spell each name out in full.
"""

from __future__ import annotations

import base64
import sys
import types
import zlib
from collections.abc import Iterator
from ctypes import byref
from pathlib import Path
from typing import Any

from . import nvidia
from .files import Facts, absent

# NVML's return codes, by name.
ERRORS = {
    4: "no_permission",
    8: "insufficient_power",
    9: "driver_not_loaded",
    10: "timeout",
    11: "irq_issue",
    12: "library_not_found",
    14: "corrupted_inforom",
    15: "gpu_is_lost",
    16: "reset_required",
    17: "no_permission",  # A cgroup blocks the driver's device.
    18: "version_mismatch",
    27: "not_ready",
    28: "no_gpu_found",
    999: "unknown",
}
# Invalid argument, not supported, not found, no such function, another version of the struct, deprecated:
# each means that this model or driver has no such figure.
_NOT_OFFERED = (2, 3, 6, 13, 25, 26)

_LINK_COUNT, _LINK_STATE, _RECOVERY_ACTION = 91, 165, 230
# Up to Hopper 162 and 163, from Blackwell on 214.
_LINK_COUNTERS = {162: "nvlink_recoveries", 163: "nvlink_crc_errors", 214: "nvlink_recoveries"}
_VALUE_TYPES = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal", "siVal", "usVal")
_FABRIC_STATES = {1: "not_started", 2: "starting", 3: "ready"}
_NO_INSTANCE = 0xFFFFFFFF


def load_pynvml(packed: str) -> Any:
    """Import the pynvml that the controller sent, as zlib in base64."""
    nvml = sys.modules["pynvml"] = types.ModuleType("pynvml")  # It looks itself up there.
    exec(zlib.decompress(base64.b64decode(packed)), nvml.__dict__)
    return nvml


def collect(root: Path, packed_pynvml: str) -> Iterator[Facts]:
    nvidia.preload(root, nvidia.NVML)
    nvml = load_pynvml(packed_pynvml)
    try:
        nvml.nvmlInit()
        driver, count = nvml.nvmlSystemGetDriverVersion(), nvml.nvmlDeviceGetCount()
    except nvml.NVMLError as error:
        yield _no_driver(_error_name(error.value))
        return
    gpus: list[Facts] = []
    for index in range(count):
        yield {"driver": driver, "gpus": gpus}
        device = _Device(nvml, index)
        if "no_permission" in device.errors.values():  # It is counted, and would pass for lost.
            yield _no_driver("no_permission")
            return
        gpus.append(device.describe())
    yield {"driver": driver, "gpus": gpus}
    if not gpus:
        yield absent("the NVIDIA driver finds no GPU")


def _error_name(code: int) -> str:
    return ERRORS.get(code, f"error_{code}")


def _no_driver(error: str) -> Facts:
    status, detail = {
        "library_not_found": ("absent", "no NVIDIA driver is installed"),
        "driver_not_loaded": ("absent", "the NVIDIA driver is not loaded"),
        "no_permission": ("denied", "no permission to use the NVIDIA driver; run as root, with ansible_become"),
    }.get(error, ("failed", f"NVML could not start: {error.replace('_', ' ')}"))
    return {"status": status, "detail": detail, "error": error}


class _Device:
    """One GPU. A call that fails gives None and is listed in `errors`; the other calls still run."""

    def __init__(self, nvml: Any, index: int) -> None:
        self.nvml = nvml
        self.errors: dict[str, str] = {}
        self.handle = self.call("nvmlDeviceGetHandleByIndex", index)

    def call(self, function: str, *arguments: Any) -> Any:
        try:
            # An older pynvml on the controller lacks the newest functions.
            return getattr(self.nvml, function)(*arguments) if hasattr(self.nvml, function) else None
        except self.nvml.NVMLError as error:
            if error.value not in _NOT_OFFERED:
                self.errors[function.removeprefix("nvmlDeviceGet").removesuffix("_v2")] = _error_name(error.value)
            return None

    def get(self, function: str, *arguments: Any) -> Any:
        return None if self.handle is None else self.call(function, self.handle, *arguments)

    def fields(self, wanted: list[tuple[int, int]]) -> list[int | None]:
        values = self.get("nvmlDeviceGetFieldValues", wanted) if wanted else None
        if values is None:
            return [None] * len(wanted)
        return [None if each.nvmlReturn else int(getattr(each.value, _VALUE_TYPES[each.valueType])) for each in values]

    def describe(self) -> Facts:
        pci, load = self.get("nvmlDeviceGetPciInfo"), self.get("nvmlDeviceGetUtilizationRates")
        links, recovery = self.fields([(_LINK_COUNT, 0), (_RECOVERY_ACTION, 0)])
        clock_events = self.get("nvmlDeviceGetCurrentClocksEventReasons")
        if clock_events is None:
            clock_events = self.get("nvmlDeviceGetCurrentClocksThrottleReasons")
        return {
            "pci": f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}" if pci else "",
            "uuid": self.get("nvmlDeviceGetUUID") or "",
            "serial": self.get("nvmlDeviceGetSerial") or "",
            "model": self.get("nvmlDeviceGetName") or "",
            "vbios": self.get("nvmlDeviceGetVbiosVersion") or "",
            "minor": self.get("nvmlDeviceGetMinorNumber"),
            "mig": bool((self.get("nvmlDeviceGetMigMode") or [0])[0]),
            "persistence": self.get("nvmlDeviceGetPersistenceMode") != 0,
            "utilization": load.gpu if load else None,
            "temperature": self.get("nvmlDeviceGetTemperature", 0),
            "clock_events": clock_events,
            "pcie_width": self.get("nvmlDeviceGetCurrPcieLinkWidth"),
            "pcie_max_width": self.get("nvmlDeviceGetMaxPcieLinkWidth"),
            "nvlinks": self.links_up(links or 0),
            "fabric": self.fabric(),
            "recovery": recovery,
            "flags": self.flags(),
            "counters": self.counters(links or 0),
            "processes": self.processes(),
            "errors": self.errors,
        }

    def links_up(self, links: int) -> int | None:
        """Only the field tells a link that sleeps to save power from a dead one, and only newer drivers have it."""
        states = self.fields([(_LINK_STATE, link) for link in range(links)])
        states = [
            self.get("nvmlDeviceGetNvLinkState", link) if state is None else state for link, state in enumerate(states)
        ]
        return sum(map(bool, states)) if any(state is not None for state in states) else None

    def fabric(self) -> str:
        if hasattr(self.nvml, "c_nvmlGpuFabricInfo_v3_t"):
            info = self.nvml.c_nvmlGpuFabricInfo_v3_t()
            self.get("nvmlDeviceGetGpuFabricInfoV", byref(info))
            if state := _fabric_state(info, unhealthy=info.healthSummary in (2, 3)):
                return state
        info = self.nvml.c_nvmlGpuFabricInfo_t()
        self.get("nvmlDeviceGetGpuFabricInfo", byref(info))
        return _fabric_state(info, unhealthy=False)

    def flags(self) -> list[str]:
        _, _, remap_pending, remap_failed = self.get("nvmlDeviceGetRemappedRows") or (0, 0, 0, 0)
        sram = self.nvml.c_nvmlEccSramErrorStatus_v1_t()
        self.get("nvmlDeviceGetSramEccErrorStatus", byref(sram))
        raised = {
            "remap_pending": remap_pending,
            "remap_failed": remap_failed,
            "sram_threshold": sram.bThresholdExceeded,
            "repair_pending": any(self.get("nvmlDeviceGetRepairStatus") or ()),
            "retirement_pending": self.get("nvmlDeviceGetRetiredPagesPendingStatus"),
        }
        return [flag for flag, value in raised.items() if value]

    def counters(self, links: int) -> dict[str, int]:
        """Those above zero. ECC counts are since the driver loaded."""
        counters = {
            "ecc_corrected": self.get("nvmlDeviceGetTotalEccErrors", 0, 0),
            "ecc_uncorrected": self.get("nvmlDeviceGetTotalEccErrors", 1, 0),
            "pcie_replays": self.get("nvmlDeviceGetPcieReplayCounter"),
            "retired_pages": sum(len(self.get("nvmlDeviceGetRetiredPages", cause) or ()) for cause in (0, 1)),
        }
        wanted = [(field, link) for field in _LINK_COUNTERS for link in range(links)]
        for (field, _), value in zip(wanted, self.fields(wanted)):
            name = _LINK_COUNTERS[field]
            counters[name] = counters.get(name, 0) + (value or 0)
        return {name: value for name, value in counters.items() if value}

    def processes(self) -> list[Facts]:
        """Asked of the physical GPU, the driver also lists what runs in its MIG instances."""
        found = {}
        # Drivers before 510 lack version 3, and early builds of 535 fill it with a struct of another size.
        for function, sharing in (
            ("nvmlDeviceGetComputeRunningProcesses_v2", ""),
            ("nvmlDeviceGetGraphicsRunningProcesses_v2", ""),
            ("nvmlDeviceGetMPSComputeRunningProcesses_v2", "mps"),
        ):
            for process in self.get(function) or ():
                in_slice = process.gpuInstanceId != _NO_INSTANCE
                found[process.pid] = {"pid": process.pid, "sharing": sharing or ("mig" if in_slice else "")}
        return list(found.values())


def _fabric_state(info: Any, unhealthy: bool) -> str:
    state = _FABRIC_STATES.get(info.state & 0xFF, "")  # One byte in nvml.h. pynvml reads the padding too.
    return "failed" if state == "ready" and (info.status or unhealthy) else state
