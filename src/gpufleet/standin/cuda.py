"""libcuda and cuBLAS for a stand-in host, which has a copy of this file beside its `sitecustomize`.

Every symbol is a C function pointer, and GPU memory is a few real pages. Time passes only on the event timer.
Set faults with `StandinHost.set_gpu` and the keys of `DEFAULTS`, and take a library away with
`set_nvml(cuda=False)` or `set_nvml(cublas=False)`.
"""

from __future__ import annotations

import ctypes
import os
import struct
import time
from array import array
from collections.abc import Callable
from ctypes import c_float, c_int, c_size_t, c_uint, c_uint64
from functools import cache
from operator import mul
from typing import Any

# pathlib would slow the start of each process.
# ruff: noqa: PTH123

DEFAULTS: dict[str, Any] = {
    "flipped_bit": False,  # In one word of every buffer that is filled, copied or multiplied into.
    "miscalculates": False,  # Arithmetic and matrix products are wrong, and memory is sound.
    "corrupts_peer_copies": False,
    "cuda_hangs": False,  # True, or the name of the one call that hangs.
    "launch_error": 0,  # The CUDA error after a kernel. True is CUDA_ERROR_LAUNCH_FAILED.
    "one_run_in": 1,  # With 3, the faults above spare two processes and strike the third.
    "speed": 1.0,  # Of everything: 0.92 is 8% slow.
    "peer_access": True,
    "memory_in_use": 0.0,  # The share that an unseen process holds.
    "generation": 9,
    "cublas_too_new": False,  # It loads, and does not start.
    "mig_instances": 2,  # If `mig` is set.
}
# Bytes a second, and operations a second, of a sound H100.
RATES = {"memory": 2.8e12, "host": 55e9, "peer": 390e9, "gemm": 680e12}
MEMORY = 2**16

_ERRORS = {
    1: b"CUDA_ERROR_INVALID_VALUE",
    2: b"CUDA_ERROR_OUT_OF_MEMORY",
    46: b"CUDA_ERROR_DEVICE_UNAVAILABLE",
    100: b"CUDA_ERROR_NO_DEVICE",
    214: b"CUDA_ERROR_ECC_UNCORRECTABLE",
    217: b"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
    500: b"CUDA_ERROR_NOT_FOUND",
    700: b"CUDA_ERROR_ILLEGAL_ADDRESS",
    719: b"CUDA_ERROR_LAUNCH_FAILED",
    999: b"CUDA_ERROR_UNKNOWN",
}
_KERNELS = ("fill", "check", "compare", "calculate")
_C_TYPES = {"p": c_size_t, "i": c_int, "u": c_uint}
_FP32, _FP16, _BF16 = 0, 2, 14


class _CudaError(Exception):
    pass


def _put(address: int, value: float, kind: Any = c_size_t) -> None:
    kind.from_address(address).value = value


def _takes(parameters: str) -> Callable[[Any], Any]:
    """Export a method to C. Each letter is a parameter: p for a pointer or size, i for int, u for unsigned."""

    def mark(method: Any) -> Any:
        method.prototype = ctypes.CFUNCTYPE(c_int, *(_C_TYPES[letter] for letter in parameters))
        return method

    return mark


class _Gpu:
    def __init__(self, folder: str, facts: dict[str, Any]) -> None:
        self.folder, self.settings = folder, {**DEFAULTS, **facts}
        self.blocks: dict[int, Any] = {}
        self.peers: set[_Gpu] = set()
        self.seconds, self.error, self.stricken = 0.0, 0, False

    def start(self) -> None:
        runs = 1
        if self.settings["one_run_in"] > 1:
            with open(f"{self.folder}/runs-{self.settings['uuid']}", "ab", buffering=0) as tally:
                tally.write(b".")
                runs = tally.tell()
        self.stricken = runs % self.settings["one_run_in"] == 0

    def fault(self, name: str) -> Any:
        return self.stricken and self.settings[name]

    def free(self) -> int:
        return int(MEMORY * (1 - self.settings["memory_in_use"])) - sum(map(len, self.blocks.values()))

    def own(self, address: int, size: int) -> int:
        if not any(start <= address <= start + len(block) - size for start, block in self.blocks.items()):
            self.error = 700
            raise _CudaError(self.error)
        return address

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self.own(address, size), size)

    def write(self, address: int, data: bytes, spoil: bool) -> None:
        ctypes.memmove(self.own(address, len(data)), data, len(data))
        if spoil:
            ctypes.c_ubyte.from_address(address + len(data) // 2).value ^= 0x10

    def spend(self, amount: float, rate: str, speed: float = 1) -> None:
        self.seconds += amount / (RATES[rate] * min(speed, self.settings["speed"]))


class _Cuda:
    """Handles are small numbers. Device n has the context n + 1."""

    def __init__(self, folder: str, gpus: list[dict[str, Any]]) -> None:
        self.folder, self.all = folder, gpus
        self.gpus: list[_Gpu] = []
        self.gpu = _Gpu(folder, {})  # The current context's.
        self.events: list[float] = []
        self.pinned: dict[int, Any] = {}

    @_takes("ip")
    def cuGetErrorName(self, error: int, name: int) -> None:
        _put(name, _ERRORS.get(error), ctypes.c_char_p)  # type: ignore[arg-type]

    @_takes("u")
    def cuInit(self, _flags: int) -> None:
        usable = {part: gpu for gpu in self.all if not gpu["lost"] for part in _parts(gpu)}
        shown = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(usable)).split(",")
        self.gpus = [_Gpu(self.folder, usable[part]) for part in shown if part in usable]
        if not self.gpus:
            raise _CudaError(100)

    @_takes("pi")
    def cuDeviceGet(self, device: int, ordinal: int) -> None:
        _put(device, range(len(self.gpus))[ordinal], c_int)

    @_takes("pii")
    def cuDeviceGetAttribute(self, value: int, attribute: int, device: int) -> None:
        _put(value, {16: 1, 75: self.gpus[device].settings["generation"]}[attribute], c_int)

    @_takes("pii")
    def cuDeviceCanAccessPeer(self, answer: int, *devices: int) -> None:
        _put(answer, all(self.gpus[device].settings["peer_access"] for device in devices), c_int)

    @_takes("pi")
    def cuDevicePrimaryCtxRetain(self, context: int, device: int) -> None:
        self.gpus[device].start()
        _put(context, device + 1)

    @_takes("i")
    def cuDevicePrimaryCtxRelease_v2(self, device: int) -> None:
        self.gpus[device].blocks.clear()

    @_takes("p")
    def cuCtxSetCurrent(self, context: int) -> None:
        self.gpu = self.gpus[context - 1]

    @_takes("")
    def cuCtxSynchronize(self) -> None:
        pass

    @_takes("pu")
    def cuCtxEnablePeerAccess(self, context: int, _flags: int) -> None:
        self.gpu.peers.add(self.gpus[context - 1])

    @_takes("pp")
    def cuModuleLoadData(self, module: int, image: int) -> None:
        self.ptx = ctypes.string_at(image).decode()
        _put(module, 1)

    @_takes("ppp")
    def cuModuleGetFunction(self, function: int, _module: int, name: int) -> None:
        kernel = ctypes.string_at(name).decode()
        if f".entry {kernel}(" not in self.ptx:
            raise _CudaError(500)
        _put(function, _KERNELS.index(kernel) + 1)

    @_takes("puuuuuuuppp")
    def cuLaunchKernel(self, function: int, *launch: int) -> None:
        gpu, kernel = self.gpu, _KERNELS[function - 1]
        pointers = (c_size_t * (2 if kernel == "calculate" else 6)).from_address(launch[8])
        buffer, count, *rest = (c_uint64.from_address(pointer).value for pointer in pointers)
        if kernel == "calculate":
            gpu.write(buffer, _answers(launch[3], count) * launch[0], gpu.fault("miscalculates"))
        elif kernel == "fill":
            gpu.write(buffer, _pattern(count, *rest[:3]), gpu.fault("flipped_bit"))
        else:
            wanted = _pattern(count, *rest[:3]) if kernel == "check" else gpu.read(rest[0], 8 * count)
            if (found := gpu.read(buffer, 8 * count)) != wanted:
                gpu.write(rest[3], _report(found, wanted), spoil=False)
        if error := gpu.fault("launch_error"):
            gpu.error = 719 if error is True else error

    @_takes("pp")
    def cuMemGetInfo_v2(self, free: int, total: int) -> None:
        _put(free, self.gpu.free())
        _put(total, MEMORY)

    @_takes("pp")
    def cuMemAlloc_v2(self, address: int, size: int) -> None:
        if size > self.gpu.free():
            raise _CudaError(2)
        _allocate(self.gpu.blocks, address, size)

    @_takes("p")
    def cuMemFree_v2(self, address: int) -> None:
        del self.gpu.blocks[address]

    @_takes("pp")
    def cuMemAllocHost_v2(self, address: int, size: int) -> None:
        _allocate(self.pinned, address, size)

    @_takes("p")
    def cuMemFreeHost(self, address: int) -> None:
        del self.pinned[address]

    @_takes("ppp")
    def cuMemcpyHtoD_v2(self, target: int, source: int, size: int) -> None:
        self.gpu.write(target, ctypes.string_at(source, size), spoil=False)

    @_takes("ppp")
    def cuMemcpyDtoH_v2(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(target, self.gpu.read(source, size), size)

    @_takes("pppp")
    def cuMemcpyHtoDAsync_v2(self, target: int, source: int, size: int, _stream: int) -> None:
        self.gpu.write(target, self.pinned[source].raw[:size], self.gpu.fault("flipped_bit"))
        self.gpu.spend(size, "host")

    @_takes("pppp")
    def cuMemcpyDtoHAsync_v2(self, target: int, source: int, size: int, _stream: int) -> None:
        self.pinned[target][:size] = self.gpu.read(source, size)
        self.gpu.spend(size, "host")

    @_takes("pppp")
    def cuMemcpyDtoDAsync_v2(self, target: int, source: int, size: int, _stream: int) -> None:
        # Flipping the same bit again would mend it.
        self.gpu.write(target, self.gpu.read(source, size), spoil=False)
        self.gpu.spend(2 * size, "memory")

    @_takes("pppppp")
    def cuMemcpyPeerAsync(self, target: int, to: int, source: int, of: int, size: int, _stream: int) -> None:
        sender, receiver = self.gpus[of - 1], self.gpus[to - 1]
        spoil = sender.fault("corrupts_peer_copies") or receiver.fault("corrupts_peer_copies")
        receiver.write(target, sender.read(source, size), spoil or receiver.fault("flipped_bit"))
        self.gpu.spend(size, "peer" if receiver in sender.peers else "host", receiver.settings["speed"])

    @_takes("pu")
    def cuEventCreate(self, event: int, _flags: int) -> None:
        self.events.append(0)
        _put(event, len(self.events))

    @_takes("pp")
    def cuEventRecord(self, event: int, _stream: int) -> None:
        self.events[event - 1] = self.gpu.seconds

    @_takes("p")
    def cuEventSynchronize(self, _event: int) -> None:
        pass

    @_takes("ppp")
    def cuEventElapsedTime(self, milliseconds: int, start: int, stop: int) -> None:
        _put(milliseconds, 1000 * (self.events[stop - 1] - self.events[start - 1]), c_float)

    @_takes("p")
    def cublasCreate_v2(self, handle: int) -> None:
        if self.gpu.settings["cublas_too_new"]:
            raise _CudaError(1)  # CUBLAS_STATUS_NOT_INITIALIZED
        _put(handle, 1)

    @_takes("piiiiippiipiippiiii")
    def cublasGemmEx(self, _handle: int, *arguments: int) -> None:
        transposed_a, transposed_b, m, n, k, alpha, a, inputs, lda, b, _, ldb, beta, c, output, ldc, *_ = arguments
        gpu, scales = self.gpu, [c_float.from_address(scale).value for scale in (alpha, beta)]
        supported = inputs == _FP16 or (inputs == _BF16 and gpu.settings["generation"] >= 8)
        if (transposed_a, transposed_b, lda, ldb, ldc, *scales) != (1, 0, k, k, m, 1, 0) or not supported:
            raise _CudaError(15)  # CUBLAS_STATUS_NOT_SUPPORTED
        product = _product(gpu.read(a, 2 * k * m), gpu.read(b, 2 * k * n), k, inputs, output)
        gpu.write(c, product, gpu.fault("miscalculates") or gpu.fault("flipped_bit"))
        gpu.spend(2 * m * n * k, "gemm")


def _allocate(blocks: dict[int, Any], address: int, size: int) -> None:
    block = ctypes.create_string_buffer(size)
    blocks[ctypes.addressof(block)] = block
    _put(address, ctypes.addressof(block))


@cache
def _pattern(words: int, seed: int, keep: int, flip: int) -> bytes:
    hashes = (index * 0x5851F42D4C957F2D % 2**64 for index in range(seed, seed + words))
    return array("Q", [(word ^ word >> 32) & keep ^ flip for word in hashes]).tobytes()


def _report(found: bytes, wanted: bytes) -> bytes:
    wrong = {index: a ^ b for index, (a, b) in enumerate(zip(array("Q", found), array("Q", wanted))) if a != b}
    bits = 0
    for difference in wrong.values():
        bits |= difference
    return struct.pack("3Q", len(wrong), min(wrong), bits)


def _answers(threads: int, rounds: int) -> bytes:
    states, sums = list(range(threads)), [0] * threads
    for _ in range(rounds):
        states = [(state * 1664525 + 1013904223) & 0xFFFFFFFF for state in states]
        sums = [total + (state >> 24) * (state % 256 + (state >> 24)) for total, state in zip(sums, states)]
    return array("I", [(state + total) & 0xFFFFFFFF for state, total in zip(states, sums)]).tobytes()


@cache
def _product(a: bytes, b: bytes, k: int, inputs: int, output: int) -> bytes:
    def columns(data: bytes) -> list[Any]:
        if inputs == _FP16:
            numbers: Any = struct.unpack(f"{len(data) // 2}e", data)
        else:
            numbers = array("f", array("I", [half << 16 for half in array("H", data)]).tobytes()).tolist()
        return [numbers[start : start + k] for start in range(0, len(numbers), k)]

    left = columns(a)
    entries = [sum(map(mul, row, column)) for column in columns(b) for row in left]
    if output == _FP16:
        return struct.pack(f"{len(entries)}e", *entries)
    singles = array("f", entries).tobytes()
    return singles if output == _FP32 else array("H", singles)[1::2].tobytes()


def _parts(gpu: dict[str, Any]) -> list[str]:
    instances = range({**DEFAULTS, **gpu}["mig_instances"])
    return [f"MIG-{gpu['uuid'][4:-1]}{instance}" for instance in instances] if gpu["mig"] else [gpu["uuid"]]


class _Library:
    def __init__(self, cuda: _Cuda) -> None:
        self._cuda = cuda

    def __getattr__(self, symbol: str) -> Any:
        method, cuda = getattr(self._cuda, symbol), self._cuda
        in_context = not symbol.startswith(("cuDevice", "cuGet", "cuCtxSetCurrent"))

        def call(*arguments: int) -> int:
            if in_context and cuda.gpu.error:  # As on a real GPU, a kernel's error outlasts the kernel.
                return cuda.gpu.error
            hangs = in_context and cuda.gpu.fault("cuda_hangs")
            if symbol == ("cuLaunchKernel" if hangs is True else hangs):
                time.sleep(3600)
            try:
                method(*arguments)
            except _CudaError as error:
                return int(error.args[0])
            except Exception:  # ctypes would swallow it, and report success.
                return 999
            return 0

        setattr(self, symbol, method.prototype(call))
        return getattr(self, symbol)


def add_mig_instances(nvml: Any) -> Any:
    """Teach a stand-in NVML about MIG instances. An instance's handle is its GPU's, plus 256 for each slot."""
    answer = nvml.answer

    def with_instances(name: str, handle: int, *rest: int) -> Any:
        slot, parent = divmod(handle, 256)
        if name == "MaxMigDeviceCount":
            return _put(rest[0], 7, c_uint)
        if name == "MigDeviceHandleByIndex":
            index = rest[0] & 0xFF
            return _put(rest[1], handle + 256 * (index + 1)) if index < len(_parts(nvml.gpus[parent - 1])) else 6
        if name == "UUID" and slot:
            uuid = _parts(nvml.gpus[parent - 1])[slot - 1].encode() + b"\0"
            ctypes.memmove(rest[0], uuid, len(uuid))
            return 0
        return answer(name, parent if name.endswith("RunningProcesses") else handle, *rest)

    nvml.answer = with_instances
    return nvml


_loaded: dict[int, _Cuda] = {}


def load(name: str, folder: str, now: dict[str, Any]) -> _Library:
    """What `CDLL(name)` gives, for libcuda and for cuBLAS. In one process they share their GPUs."""
    if not (now["nvml"]["installed"] and now["nvml"]["cublas" if "cublas" in name else "cuda"]):
        raise OSError(f"{name}: cannot open shared object file: No such file or directory")
    gpus = [gpu for gpu in now["gpus"] if gpu["present"] and gpu["driver"] == "nvidia"]
    return _Library(_loaded.setdefault(os.getpid(), _Cuda(folder, gpus)))
