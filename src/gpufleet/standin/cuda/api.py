"""The calls of libcuda and cuBLAS."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from ctypes import c_float, c_int, c_size_t, c_uint, c_uint64
from typing import Any

from . import arithmetic
from .gpu import MEMORY, CudaError, Gpu, parts

_ERRORS = {
    1: b"CUDA_ERROR_INVALID_VALUE",
    2: b"CUDA_ERROR_OUT_OF_MEMORY",
    46: b"CUDA_ERROR_DEVICE_UNAVAILABLE",
    100: b"CUDA_ERROR_NO_DEVICE",
    214: b"CUDA_ERROR_ECC_UNCORRECTABLE",
    217: b"CUDA_ERROR_PEER_ACCESS_UNSUPPORTED",
    500: b"CUDA_ERROR_NOT_FOUND",
    700: b"CUDA_ERROR_ILLEGAL_ADDRESS",
    704: b"CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED",
    711: b"CUDA_ERROR_TOO_MANY_PEERS",
    719: b"CUDA_ERROR_LAUNCH_FAILED",
    999: b"CUDA_ERROR_UNKNOWN",
}
_MOST_PEERS = 8  # As on a host without NVSwitches.
_KERNELS = ("fill", "check", "compare", "calculate")
_C_TYPES = {"p": c_size_t, "i": c_int, "u": c_uint}


def put(address: int, value: float, kind: Any = c_size_t) -> None:
    kind.from_address(address).value = value


def _takes(parameters: str) -> Callable[[Any], Any]:
    """Export a method to C. Each letter is a parameter: p for a pointer or size, i for int, u for unsigned."""

    def mark(method: Any) -> Any:
        method.prototype = ctypes.CFUNCTYPE(c_int, *(_C_TYPES[letter] for letter in parameters))
        return method

    return mark


class Cuda:
    """Handles are small numbers. Device n has the context n + 1."""

    def __init__(self, folder: str, gpus: list[dict[str, Any]]) -> None:
        self.folder, self.all = folder, gpus
        self.gpus: list[Gpu] = []
        self.gpu = Gpu(folder, {})  # The current context's.
        self.events: list[float] = []
        self.pinned: dict[int, Any] = {}

    @_takes("ip")
    def cuGetErrorName(self, error: int, name: int) -> None:
        put(name, _ERRORS.get(error), ctypes.c_char_p)  # type: ignore[arg-type]

    @_takes("u")
    def cuInit(self, _flags: int) -> None:
        usable = {part: gpu for gpu in self.all if not gpu["lost"] for part in parts(gpu)}
        shown = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(usable)).split(",")
        self.gpus = [Gpu(self.folder, usable[part]) for part in shown if part in usable]
        if not self.gpus:
            raise CudaError(100)

    @_takes("pi")
    def cuDeviceGet(self, device: int, ordinal: int) -> None:
        put(device, range(len(self.gpus))[ordinal], c_int)

    @_takes("pii")
    def cuDeviceGetAttribute(self, value: int, attribute: int, device: int) -> None:
        put(value, {16: 1, 75: self.gpus[device].settings["generation"]}[attribute], c_int)

    @_takes("pii")
    def cuDeviceCanAccessPeer(self, answer: int, *devices: int) -> None:
        put(answer, all(self.gpus[device].settings["peer_access"] for device in devices), c_int)

    @_takes("pi")
    def cuDevicePrimaryCtxRetain(self, context: int, device: int) -> None:
        self.gpus[device].start()
        put(context, device + 1)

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
        if self.gpus[context - 1] in self.gpu.peers:
            raise CudaError(704)
        if len(self.gpu.peers) == _MOST_PEERS:
            raise CudaError(711)
        self.gpu.peers.add(self.gpus[context - 1])

    @_takes("p")
    def cuCtxDisablePeerAccess(self, context: int) -> None:
        self.gpu.peers.remove(self.gpus[context - 1])

    @_takes("pp")
    def cuModuleLoadData(self, module: int, image: int) -> None:
        self.ptx = ctypes.string_at(image).decode()
        put(module, 1)

    @_takes("ppp")
    def cuModuleGetFunction(self, function: int, _module: int, name: int) -> None:
        kernel = ctypes.string_at(name).decode()
        if f".entry {kernel}(" not in self.ptx:
            raise CudaError(500)
        put(function, _KERNELS.index(kernel) + 1)

    @_takes("puuuuuuuppp")
    def cuLaunchKernel(self, function: int, *launch: int) -> None:
        gpu, kernel = self.gpu, _KERNELS[function - 1]
        pointers = (c_size_t * (2 if kernel == "calculate" else 6)).from_address(launch[8])
        buffer, count, *rest = (c_uint64.from_address(pointer).value for pointer in pointers)
        if kernel == "calculate":
            gpu.write(buffer, arithmetic.answers(launch[3], count) * launch[0], gpu.fault("miscalculates"))
        elif kernel == "fill":
            gpu.write(buffer, arithmetic.pattern(count, *rest[:3]), gpu.fault("flipped_bit"))
        else:
            wanted = arithmetic.pattern(count, *rest[:3]) if kernel == "check" else gpu.read(rest[0], 8 * count)
            if (found := gpu.read(buffer, 8 * count)) != wanted:
                gpu.write(rest[3], arithmetic.report(found, wanted), spoil=False)
        if error := gpu.fault("launch_error"):
            gpu.error = 719 if error is True else error

    @_takes("pp")
    def cuMemGetInfo_v2(self, free: int, total: int) -> None:
        put(free, self.gpu.free())
        put(total, MEMORY)

    @_takes("pp")
    def cuMemAlloc_v2(self, address: int, size: int) -> None:
        if size > self.gpu.free():
            raise CudaError(2)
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
        put(event, len(self.events))

    @_takes("pp")
    def cuEventRecord(self, event: int, _stream: int) -> None:
        self.events[event - 1] = self.gpu.seconds

    @_takes("p")
    def cuEventSynchronize(self, _event: int) -> None:
        pass

    @_takes("ppp")
    def cuEventElapsedTime(self, milliseconds: int, start: int, stop: int) -> None:
        put(milliseconds, 1000 * (self.events[stop - 1] - self.events[start - 1]), c_float)

    @_takes("p")
    def cublasCreate_v2(self, handle: int) -> None:
        if self.gpu.settings["cublas_too_new"]:
            raise CudaError(1)  # CUBLAS_STATUS_NOT_INITIALIZED
        put(handle, 1)

    @_takes("piiiiippiipiippiiii")
    def cublasGemmEx(self, _handle: int, *arguments: int) -> None:
        transposed_a, transposed_b, m, n, k, alpha, a, inputs, lda, b, _, ldb, beta, c, output, ldc, *_ = arguments
        gpu, scales = self.gpu, [c_float.from_address(scale).value for scale in (alpha, beta)]
        supported = inputs == arithmetic.FP16 or (inputs == arithmetic.BF16 and gpu.settings["generation"] >= 8)
        if (transposed_a, transposed_b, lda, ldb, ldc, *scales) != (1, 0, k, k, m, 1, 0) or not supported:
            raise CudaError(15)  # CUBLAS_STATUS_NOT_SUPPORTED
        product = arithmetic.product(gpu.read(a, 2 * k * m), gpu.read(b, 2 * k * n), k, inputs, output)
        gpu.write(c, product, gpu.fault("miscalculates") or gpu.fault("flipped_bit"))
        gpu.spend(2 * m * n * k, "gemm")


def _allocate(blocks: dict[int, Any], address: int, size: int) -> None:
    block = ctypes.create_string_buffer(size)
    blocks[ctypes.addressof(block)] = block
    put(address, ctypes.addressof(block))
