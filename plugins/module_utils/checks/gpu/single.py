"""The tests of one GPU that need nothing but the driver."""

from __future__ import annotations

import ctypes
import secrets
from array import array
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from ..outcome import PASS, HardwareError, NoPassError, NotRunError, Outcome
from .device import THREADS, Device
from .kernels import Pattern, calculated

GIB = 2**30
ROUNDS = 32
TESTED_SHARE = 0.95  # Of the free memory. The driver needs a little for itself as kernels start.
COPIES = 8


def random_pattern() -> Pattern:
    """A new one each time, so that what an earlier run left in memory cannot pass."""
    return Pattern(secrets.randbits(63))


def execution(gpu: Device) -> Outcome:
    expected = array("I", (calculated(thread, ROUNDS) for thread in range(THREADS))) * gpu.blocks
    with gpu.allocate(len(expected) * expected.itemsize) as answers:
        gpu.fill(answers, random_pattern())
        gpu.launch("calculate", answers.address, ROUNDS)
        found = array("I", gpu.read(answers))
    if found != expected:
        wrong = sum(one != other for one, other in zip(found, expected))
        raise HardwareError(f"{wrong} of {len(expected)} threads calculated a wrong result.", wrong_results=wrong)
    return Outcome(PASS, f"All {len(expected)} threads calculated the right result.", {"wrong_results": 0})


def memory(gpu: Device, passes: int) -> Outcome:
    free, total = gpu.memory()
    if free < total / 2:
        raise NotRunError(f"Only {free / total:.0%} of the GPU's memory is free, so most of it cannot be tested.")
    with gpu.allocate(int(free * TESTED_SHARE)) as buffer:
        for _ in range(passes):
            pattern = random_pattern()
            for contents in (pattern, pattern.inverse()):  # Between them, every bit holds both a 0 and a 1.
                gpu.fill(buffer, contents)
                gpu.check(buffer, contents, "Memory did not hold a pattern")
    detail = f"{buffer.size / total:.0%} of the memory held every pattern."
    return Outcome(PASS, detail, {"tested_GiB": buffer.size / GIB, "wrong_words": 0})


def bandwidth(gpu: Device, turn: AbstractContextManager[object]) -> Outcome:
    """Time checked copies. GPUs share PCIe switches, so each crosses the bus only in its `turn`."""
    free, _ = gpu.memory()
    pattern = random_pattern()
    with gpu.allocate(min(GIB, free // 4)) as source, gpu.allocate(source.size) as copy:
        gpu.fill(source, pattern)
        # A copy within the GPU reads and writes each byte, and both count, as they do in the specification.
        within = 2 * copy_speed(gpu, source.size, "cuMemcpyDtoDAsync_v2", copy.address, source.address)
        gpu.check(copy, pattern, "A copy within the GPU differs")

        copy = copy.part(0, copy.size // 32 * 8)
        gpu.fill(copy, pattern.inverse())
        with turn, _pinned(gpu, copy.size) as host:
            to_host = copy_speed(gpu, copy.size, "cuMemcpyDtoHAsync_v2", host, source.address)
            to_device = copy_speed(gpu, copy.size, "cuMemcpyHtoDAsync_v2", copy.address, host)
        gpu.check(copy, pattern, "A copy to the host and back differs")
    return Outcome(
        PASS,
        f"Copies are right, at {within:.0f} GB/s in memory, {to_device:.1f} from the host and {to_host:.1f} to it.",
        {"memory_GBps": within, "host_to_device_GBps": to_device, "device_to_host_GBps": to_host},
    )


def copy_speed(gpu: Device, size: int, function: str, *places: object) -> float:
    """GB/s of one of the driver's asynchronous copies, whose last parameters are all the size and the stream."""
    return size / gpu.seconds(lambda _: gpu.call(function, *places, size, None), COPIES) / 1e9


@contextmanager
def _pinned(gpu: Device, size: int) -> Iterator[ctypes.c_void_p]:
    address = ctypes.c_void_p()
    gpu.call("cuMemAllocHost_v2", ctypes.byref(address), size)
    try:
        yield address
    finally:
        with suppress(NoPassError):
            gpu.call("cuMemFreeHost", address)
