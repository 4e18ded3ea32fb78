"""Which GPUs to test. NVML lists them: CUDA hides lost GPUs and most MIG instances, and says nothing of it."""

from __future__ import annotations

import ctypes
from contextlib import suppress
from ctypes import byref, c_char, c_uint, c_ulonglong, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from ...probes import nvidia
from ...probes.files import Facts
from ...probes.gpu import ERRORS
from ...probes.runner import run_probes
from ..outcome import ERROR, FAIL, Outcome

_NOT_FOUND, _INSUFFICIENT_SIZE = 6, 7
_COMPUTE_MODE_DEFAULT = 0


class Gpu(NamedTuple):
    number: int
    """As nvidia-smi and DCGM count."""
    pci: str
    uuid: str
    parts: list[str]
    """What CUDA can be shown: the GPU's own UUID, or those of its MIG instances."""
    busy: bool
    shareable: bool
    """Its compute mode is known to admit several processes at once."""

    @property
    def mig(self) -> bool:
        return self.parts != [self.uuid]


class Selection(NamedTuple):
    gpus: list[Gpu]
    untested: list[tuple[str, Outcome]]
    """Each device that should be tested and cannot be, with the reason. The device is empty if it is not known."""


def select(root: Path, wanted: list[str], expected: int, deadline: float) -> Selection:
    """The wanted GPUs, by UUID, or else all."""
    name = "test-inventory"
    answer = run_probes({name: lambda: _list_gpus(root)}, root, deadline, cold=[name])[name]
    if answer["status"] != "ok":
        verdict = FAIL if answer["status"] == "hung" else ERROR
        return Selection([], [("", Outcome(verdict, f"The NVIDIA driver did not list its GPUs: {answer['detail']}."))])

    visible = [Gpu(*gpu) for gpu in answer["gpus"]]
    by_uuid = {gpu.uuid.lower(): gpu for gpu in visible}
    uuids = list(dict.fromkeys(uuid.strip().lower() for uuid in wanted))
    problems = [
        ("", f"{uuid} is not among the visible GPUs.") for uuid in wanted if uuid.strip().lower() not in by_uuid
    ]
    if len(visible) < expected:
        problems.append(("", f"Only {len(visible)} of the {expected} expected GPUs are visible."))
    elif not wanted:
        problems += [("", lost) for lost in answer["lost"]] or ([] if visible else [("", "No GPU is visible.")])

    gpus = []
    for gpu in [by_uuid[uuid] for uuid in uuids if uuid in by_uuid] if wanted else visible:
        if gpu.busy:
            problems.append((gpu.pci, "Another process is using the GPU, so it was left alone."))
        elif not gpu.parts:
            problems.append((gpu.pci, "MIG is enabled and the GPU has no instance, so nothing can run on it."))
        else:
            gpus.append(gpu)
    return Selection(gpus, [(device, Outcome(ERROR, problem)) for device, problem in problems])


class _PciInfo(ctypes.Structure):
    _fields_ = (
        ("legacy_bus_id", c_char * 16),
        *((name, c_uint) for name in ("domain", "bus", "device", "device_id", "subsystem_id")),
        ("bus_id", c_char * 32),
    )


def vitals(root: Path) -> Facts:
    """The temperature and ECC counts of each GPU that answers, as far as it has them. Call it as a probe."""
    nvml, count = _start(root)
    gpus: dict[str, Facts] = {}
    for number in range(count):
        with suppress(OSError):
            handle, address = _find(nvml, number)
            figures, degrees, errors = gpus.setdefault(address, {}), c_uint(), c_ulonglong()
            if not nvml.nvmlDeviceGetTemperature(handle, 0, byref(degrees)):
                figures["temperature"] = degrees.value
            for kind, name in enumerate(("corrected_ecc_errors", "uncorrected_ecc_errors")):
                if not nvml.nvmlDeviceGetTotalEccErrors(handle, kind, 0, byref(errors)):
                    figures[name] = errors.value
    return {"gpus": gpus}


def _start(root: Path) -> tuple[Any, int]:
    nvidia.preload(root, nvidia.NVML)
    nvml, count = ctypes.CDLL(nvidia.NVML), c_uint()
    _check(nvml.nvmlInit_v2())
    _check(nvml.nvmlDeviceGetCount_v2(byref(count)))
    return nvml, count.value


def _find(nvml: Any, number: int) -> tuple[c_void_p, str]:
    """The GPU's handle and its PCI address."""
    handle, pci = c_void_p(), _PciInfo()
    _check(nvml.nvmlDeviceGetHandleByIndex_v2(number, byref(handle)))
    _check(nvml.nvmlDeviceGetPciInfo_v3(handle, byref(pci)))
    return handle, f"{pci.domain:04x}:{pci.bus:02x}:{pci.device:02x}"


def _list_gpus(root: Path) -> Facts:
    try:
        nvml, count = _start(root)
    except OSError as error:
        return {"status": "failed", "detail": str(error)}
    gpus, lost = [], []
    for number in range(count):
        try:
            gpus.append(_describe(nvml, number))
        except OSError as error:
            lost.append(f"GPU {number} does not answer: {error}.")
    return {"gpus": gpus, "lost": lost}


def _describe(nvml: Any, number: int) -> Gpu:
    (handle, address), mig = _find(nvml, number), c_uint()
    nvml.nvmlDeviceGetMigMode(handle, byref(mig), byref(c_uint()))  # Fails on models without MIG.
    parts = _instances(nvml, handle) if mig.value else [handle]
    # Asked to list them into no room at all, NVML objects only if there are processes.
    listings = (nvml.nvmlDeviceGetComputeRunningProcesses_v2, nvml.nvmlDeviceGetMPSComputeRunningProcesses_v2)
    busy = any(listing(part, byref(c_uint()), None) == _INSUFFICIENT_SIZE for part in parts for listing in listings)
    mode = c_uint()
    shareable = not nvml.nvmlDeviceGetComputeMode(handle, byref(mode)) and mode.value == _COMPUTE_MODE_DEFAULT
    return Gpu(number, address, _uuid(nvml, handle), [_uuid(nvml, part) for part in parts], busy, shareable)


def _instances(nvml: Any, handle: c_void_p) -> list[c_void_p]:
    slots, instances = c_uint(), []
    _check(nvml.nvmlDeviceGetMaxMigDeviceCount(handle, byref(slots)))
    for slot in range(slots.value):
        instance = c_void_p()
        status = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot, byref(instance))
        if status != _NOT_FOUND:
            _check(status)
            instances.append(instance)
    return instances


def _uuid(nvml: Any, handle: c_void_p) -> str:
    text = ctypes.create_string_buffer(96)
    _check(nvml.nvmlDeviceGetUUID(handle, text, len(text)))
    return text.value.decode()


def _check(status: int) -> None:
    if status:
        raise OSError(f"NVML says {ERRORS.get(status, f'error {status}').replace('_', ' ')}")
