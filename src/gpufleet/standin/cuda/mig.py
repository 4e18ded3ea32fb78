"""What MIG changes in NVML."""

from __future__ import annotations

import ctypes
from ctypes import c_uint
from typing import Any

from .api import put
from .gpu import parts

_NOT_SUPPORTED, _NOT_FOUND = 3, 6


def add_mig_instances(nvml: Any) -> Any:
    """Teach a stand-in NVML about MIG instances. An instance's handle is its GPU's, plus 256 for each slot."""
    answer = nvml.answer

    def with_instances(name: str, handle: int, *rest: int) -> Any:
        slot, parent = divmod(handle, 256)
        if name in ("UtilizationRates", "RemappedRows") and nvml.gpus[parent - 1]["mig"]:
            return _NOT_SUPPORTED
        if name == "MaxMigDeviceCount":
            return put(rest[0], 7, c_uint)
        if name == "MigDeviceHandleByIndex":
            index = rest[0] & 0xFF
            return put(rest[1], handle + 256 * (index + 1)) if index < len(parts(nvml.gpus[parent - 1])) else _NOT_FOUND
        if name == "UUID" and slot:
            uuid = parts(nvml.gpus[parent - 1])[slot - 1].encode() + b"\0"
            ctypes.memmove(rest[0], uuid, len(uuid))
            return 0
        return answer(name, parent if name.endswith("RunningProcesses") else handle, *rest)

    nvml.answer = with_instances
    return nvml
