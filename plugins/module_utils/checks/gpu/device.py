"""One GPU with the kernels loaded: memory, patterns and a stopwatch."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Callable, NamedTuple

from ..outcome import HardwareError, NoPassError
from . import kernels
from .driver import CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, Driver
from .kernels import ALL_BITS, WORD, Pattern

THREADS = 128
BLOCKS_PER_MULTIPROCESSOR = 16
_REPORT = struct.Struct("3Q")


class Buffer(NamedTuple):
    address: int
    size: int

    def part(self, offset: int, size: int) -> Buffer:
        return Buffer(self.address + offset, size)


class Device:
    """All work goes to the default stream, so it runs in the order in which it was asked for."""

    def __init__(self, driver: Driver, ordinal: int = 0) -> None:
        self.driver = driver
        self.handle = driver.get("cuDeviceGet", ordinal)
        self.context = driver.get("cuDevicePrimaryCtxRetain", self.handle)
        self.multiprocessors: int = self._attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
        self.generation: int = self._attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        self.blocks = self.multiprocessors * BLOCKS_PER_MULTIPROCESSOR
        driver.call("cuCtxSetCurrent", self.context)
        module = driver.get("cuModuleLoadData", kernels.PTX.encode())
        self._kernels = {name: driver.get("cuModuleGetFunction", module, name.encode()) for name in kernels.NAMES}
        self._report = Buffer(driver.get("cuMemAlloc_v2", _REPORT.size), _REPORT.size)
        self._start, self._stop = (driver.get("cuEventCreate", 0) for _ in range(2))

    def close(self) -> None:
        """Leave the GPU now. A process that merely exits is still listed on it when the next test starts."""
        with suppress(NoPassError):
            self.driver.call("cuDevicePrimaryCtxRelease_v2", self.handle)

    def call(self, name: str, *arguments: object) -> None:
        self.driver.call("cuCtxSetCurrent", self.context)
        self.driver.call(name, *arguments)

    def memory(self) -> tuple[int, int]:
        """Bytes free, and in all."""
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value, total.value

    @contextmanager
    def allocate(self, size: int) -> Iterator[Buffer]:
        address = c_uint64()
        size -= size % WORD
        self.call("cuMemAlloc_v2", byref(address), size)
        try:
            yield Buffer(address.value, size)
        finally:
            with suppress(NoPassError):  # After a fault every call fails, and the first failure says the most.
                self.call("cuMemFree_v2", address)

    def read(self, buffer: Buffer) -> bytes:
        data = ctypes.create_string_buffer(buffer.size)
        self.call("cuMemcpyDtoH_v2", data, buffer.address, buffer.size)
        return data.raw

    def launch(self, kernel: str, *parameters: int) -> None:
        values = [c_uint64(parameter) for parameter in parameters]
        pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", self._kernels[kernel], self.blocks, 1, 1, THREADS, 1, 1, 0, None, pointers, None)

    def fill(self, buffer: Buffer, pattern: Pattern) -> None:
        self.launch("fill", buffer.address, buffer.size // WORD, *pattern, self._report.address)
        self.call("cuCtxSynchronize")

    def check(self, buffer: Buffer, pattern: Pattern, what: str) -> None:
        """Fail, naming `what`, unless the buffer holds the pattern."""
        self._verify("check", buffer, pattern, what)

    def compare(self, buffer: Buffer, other: Buffer, what: str) -> None:
        """Fail, naming `what`, unless the other buffer starts with the same bytes."""
        self._verify("compare", buffer, (other.address, 0, 0), what)

    def seconds(self, work: Callable[[int], None], repeats: int) -> float:
        """The GPU's time for one of `work(0)` ... `work(repeats - 1)`."""
        work(0)  # Untimed. It warms up, and keeps the GPU busy while the rest is queued.
        self.call("cuEventRecord", self._start, None)
        for repeat in range(repeats):
            work(repeat)
        self.call("cuEventRecord", self._stop, None)
        self.call("cuEventSynchronize", self._stop)
        milliseconds: float = self.driver.get("cuEventElapsedTime", self._start, self._stop)
        return milliseconds / 1000 / repeats

    def _verify(self, kernel: str, buffer: Buffer, source: tuple[int, int, int], what: str) -> None:
        self.call("cuMemcpyHtoD_v2", self._report.address, _REPORT.pack(0, ALL_BITS, 0), _REPORT.size)
        self.launch(kernel, buffer.address, buffer.size // WORD, *source, self._report.address)
        wrong, first, bits = _REPORT.unpack(self.read(self._report))
        if wrong:
            raise HardwareError(
                f"{what}: {wrong} of {buffer.size // WORD} words wrong, "
                f"the first at offset {first * WORD:#x}, in bits {bits:#x}.",
                wrong_words=wrong,
            )

    def _attribute(self, attribute: int) -> int:
        return int(self.driver.get("cuDeviceGetAttribute", attribute, self.handle))
