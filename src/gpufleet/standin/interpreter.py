"""What makes a Python interpreter run on a stand-in host. Each host has a copy, as its `sitecustomize`.

It answers for the NVIDIA library, and makes paths hang or fail. The code that runs under it is unchanged.
"""

from __future__ import annotations

import ctypes
import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

# pathlib alone would double the start of each interpreter.
# ruff: noqa: PTH105, PTH120, PTH123

_SUCCESS, _INVALID_ARGUMENT, _NOT_SUPPORTED, _INSUFFICIENT_SIZE, _GPU_IS_LOST = 0, 2, 3, 7, 15
_NO_INSTANCE = 0xFFFFFFFF
_LINKS = 18
_TEXTS = {"UUID": "uuid", "Serial": "serial", "Name": "model", "VbiosVersion": "vbios"}
_NUMBERS = {
    "MinorNumber": "minor",
    "CurrPcieLinkWidth": "pcie_width",
    "MaxPcieLinkWidth": "pcie_max_width",
    "UtilizationRates": "utilization",
    "Temperature": "temperature",
    "MigMode": "mig",
    "PersistenceMode": "persistence",
    "ComputeMode": "compute_mode",
}


def read_state(folder: str) -> dict[str, Any]:
    with open(f"{folder}/state.json") as file:
        state: dict[str, Any] = json.load(file)
    return state


def write_uptime(folder: str, booted_at: float) -> None:
    draft = f"{folder}/uptime.{os.getpid()}"
    with open(draft, "w") as file:
        file.write(f"{time.time() - booted_at:.2f} 0.00\n")
    os.replace(draft, f"{folder}/root/proc/uptime")


def _put(address: int, value: int, kind: Any = ctypes.c_uint) -> int:
    kind.from_address(address).value = value
    return _SUCCESS


def _put_text(address: int, text: str) -> int:
    data = text.encode() + b"\0"
    ctypes.memmove(address, data, len(data))
    return _SUCCESS


class Library:
    """libnvidia-ml.so.1. Each symbol is a C function pointer, and structs are filled at nvml.h's offsets."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.now = read_state(folder)["now"]
        self.nvml = self.now["nvml"]
        self.gpus = [gpu for gpu in self.now["gpus"] if gpu["present"] and gpu["driver"] == "nvidia"]

    def __getattr__(self, symbol: str) -> Any:
        name = symbol.removeprefix("nvml").removeprefix("DeviceGet").partition("_v")[0]
        if not symbol.startswith("nvml") or name in self.nvml["missing"]:
            raise AttributeError(symbol)

        def call(*arguments: int) -> int:
            try:
                return self.answer(name, *arguments) or 0
            except Exception:  # ctypes would swallow it, and report success.
                return 999

        # Registers that the caller did not fill hold rubbish, which no answer reads.
        pointer = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_size_t] * 5)(call)
        function = ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.cast(pointer, ctypes.c_void_p).value or 0)
        setattr(self, symbol, function)
        setattr(self, f"_keep_{symbol}", pointer)
        return function

    def answer(self, name: str, first: int, *rest: int) -> int | None:
        if name == self.nvml["hang"]:
            self.hang()
        if name == self.nvml["crash"]:
            os.kill(os.getpid(), 9)
        if name in self.nvml["errors"]:
            return int(self.nvml["errors"][name])
        if name in ("InitWithFlags", "Init", "Shutdown"):
            time.sleep(self.nvml["start_seconds"])
            return 0
        if name == "SystemGetDriverVersion":
            return _put_text(first, self.nvml["driver"])
        if name == "Count":
            return _put(first, len(self.gpus))
        index = first & 0xFFFFFFFF if name == "HandleByIndex" else first - 1
        if index not in range(len(self.gpus)):
            return _INVALID_ARGUMENT
        gpu = self.gpus[index]
        if gpu["lost"] or name in gpu["errors"]:
            return int(gpu["errors"].get(name, _GPU_IS_LOST))
        if name == "HandleByIndex":
            return _put(rest[0], index + 1, ctypes.c_size_t)
        return self.describe(name, gpu, *rest)

    def describe(self, name: str, gpu: dict[str, Any], *rest: int) -> int | None:
        if name in _TEXTS:
            return _put_text(rest[0], gpu[_TEXTS[name]])
        if name in _NUMBERS:
            return _put(rest[name == "Temperature"], gpu[_NUMBERS[name]])
        if name.endswith("RunningProcesses"):
            return self.processes(name, gpu, *rest[:2])
        handler: Callable[..., int | None] | None = getattr(type(self), f"get_{name}", None)
        return handler(gpu, *rest) if handler else _NOT_SUPPORTED

    def hang(self) -> None:
        """Block until the hang is lifted. What a kill cannot end is played by a double, out of the killer's reach."""
        if self.nvml["unkillable"] and os.fork() == 0:
            os.setsid()
            with open(f"{self.folder}/stuck", "a") as stuck:
                print(os.getpid(), file=stuck)
        try:
            for _ in range(600):
                if not read_state(self.folder)["now"]["nvml"]["hang"]:
                    break
                time.sleep(0.2)
        finally:
            os._exit(0)

    def processes(self, name: str, gpu: dict[str, Any], count: int, array: int) -> int:
        listed = [
            process
            for process in self.now["processes"]
            if gpu["minor"] in process["gpus"] and process["computing"]
            if name == ("MPSComputeRunningProcesses" if process["mps"] else "ComputeRunningProcesses")
        ]
        room = ctypes.c_uint.from_address(count).value
        _put(count, len(listed))
        if room < len(listed):
            return _INSUFFICIENT_SIZE
        for index, process in enumerate(listed):
            _put(array + 24 * index, process["pid"])
            _put(array + 24 * index + 16, 1 if gpu["mig"] else _NO_INSTANCE)
        return 0

    @staticmethod
    def get_PciInfo(gpu: dict[str, Any], info: int, *_: int) -> None:
        for offset, part in zip((16, 20, 24), gpu["pci"].split(":")):
            _put(info + offset, int(part, 16))
        _put_text(info + 36, f"0000{gpu['pci'].upper()}.0")

    @staticmethod
    def get_CurrentClocksEventReasons(gpu: dict[str, Any], reasons: int, *_: int) -> None:
        _put(reasons, gpu["clock_events"], ctypes.c_ulonglong)

    get_CurrentClocksThrottleReasons = get_CurrentClocksEventReasons

    @staticmethod
    def get_TotalEccErrors(gpu: dict[str, Any], kind: int, _scope: int, count: int, *_: int) -> None:
        _put(count, gpu["counters"].get("ecc_uncorrected" if kind & 1 else "ecc_corrected", 0), ctypes.c_ulonglong)

    @staticmethod
    def get_PcieReplayCounter(gpu: dict[str, Any], count: int, *_: int) -> None:
        _put(count, gpu["counters"].get("pcie_replays", 0))

    @staticmethod
    def get_RetiredPages(gpu: dict[str, Any], cause: int, count: int, *_: int) -> None:
        _put(count, gpu["counters"].get("retired_pages", 0) * (cause & 1))

    @staticmethod
    def get_RetiredPagesPendingStatus(gpu: dict[str, Any], pending: int, *_: int) -> None:
        _put(pending, "retirement_pending" in gpu["flags"])

    @staticmethod
    def get_RemappedRows(gpu: dict[str, Any], _corrected: int, _uncorrected: int, pending: int, failed: int) -> None:
        _put(pending, "remap_pending" in gpu["flags"])
        _put(failed, "remap_failed" in gpu["flags"])

    @staticmethod
    def get_SramEccErrorStatus(gpu: dict[str, Any], status: int, *_: int) -> None:
        _put(status + 96, "sram_threshold" in gpu["flags"])

    @staticmethod
    def get_RepairStatus(gpu: dict[str, Any], status: int, *_: int) -> None:
        _put(status + 4, "repair_pending" in gpu["flags"])

    @staticmethod
    def get_GpuFabricInfo(gpu: dict[str, Any], info: int, *_: int) -> None:
        _put(info + 16, 999 * (gpu["fabric"] == "failed"))
        _put(info + 24, {"": 0, "not_started": 1, "starting": 2}.get(gpu["fabric"], 3), ctypes.c_ubyte)

    @staticmethod
    def get_GpuFabricInfoV(gpu: dict[str, Any], info: int, *_: int) -> None:
        Library.get_GpuFabricInfo(gpu, info + 4)

    @staticmethod
    def get_NvLinkState(gpu: dict[str, Any], link: int, active: int, *_: int) -> None:
        _put(active, link & 0xFF < gpu["nvlinks"])

    @staticmethod
    def get_FieldValues(gpu: dict[str, Any], count: int, values: int, *_: int) -> None:
        for entry in range(values, values + 40 * (count & 0xFFFF), 40):
            field, link = (ctypes.c_uint * 2).from_address(entry)
            value = {
                91: _LINKS,
                162: gpu["counters"].get("nvlink_recoveries", 0) * (link == 0),
                163: gpu["counters"].get("nvlink_crc_errors", 0) * (link == 0),
                165: (2 if gpu["nvlinks_asleep"] else 1) * (link < gpu["nvlinks"]),
                230: gpu["recovery"],
            }.get(field)
            _put(entry + 24, 3)
            _put(entry + 28, _NOT_SUPPORTED if value is None else 0)
            _put(entry + 32, value or 0, ctypes.c_ulonglong)


def _loader(folder: str, now: dict[str, Any]) -> type:
    """What stands in for `ctypes.CDLL`."""
    out_of_reach = set() if now["nvml"]["prefix"] == "usr" else {"libnvidia-ml.so.1", "libcuda.so.1"}

    class CDLL(ctypes.CDLL):
        def __new__(cls, name: str | None, *arguments: Any, **options: Any) -> Any:
            if str(name).startswith(f"{folder}/root/{now['nvml']['prefix']}/"):
                out_of_reach.discard(str(name).rpartition("/")[2])  # Loaded by path, it is then known by name.
                return None
            if name in out_of_reach:
                raise OSError(f"{name}: cannot open shared object file: No such file or directory")
            if name == "libnvidia-ml.so.1" and now["nvml"]["installed"]:
                mig = any(gpu["mig"] for gpu in now["gpus"])
                return __import__("standin_cuda").add_mig_instances(Library(folder)) if mig else Library(folder)
            if "libcuda" in str(name) or "libcublas" in str(name):
                return __import__("standin_cuda").load(name, folder, now)
            if str(name).startswith("libnvidia"):  # Never the real GPU of the machine underneath.
                raise OSError(f"{name}: cannot open shared object file: No such file or directory")
            return super().__new__(cls)

    return CDLL


def install(folder: str) -> None:
    state = read_state(folder)
    now, root = state["now"], f"{folder}/root"
    write_uptime(folder, state["booted_at"])

    def statvfs(path: str) -> os.statvfs_result:
        obstruct("open", (path,))
        mount = now["mounts"].get(str(path).removeprefix(root) or "/", now["mounts"]["/"])
        free = round(10_000_000 * (100 - mount["used_percent"]))
        return os.statvfs_result((4096, 4096, 10**9, free, free, 10**6, 10**6, 10**6, 0, 255))

    def obstruct(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "os.scandir", "os.listdir"):
            for path, trouble in now["paths"].items():
                if f"{arguments[0]}/".startswith(f"{root}{path.rstrip('/')}/"):
                    if trouble == "hang":
                        time.sleep(120)
                    else:
                        raise OSError(trouble, os.strerror(trouble), str(arguments[0]))

    vars(ctypes)["CDLL"] = _loader(folder, now)
    vars(os)["statvfs"] = statvfs
    if now["paths"]:
        sys.addaudithook(obstruct)


if __name__ == "sitecustomize":
    install(os.path.dirname(os.path.dirname(__file__)))
