"""One GPU as CUDA sees it: a few real pages of memory, a clock and its faults."""

from __future__ import annotations

import ctypes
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


class CudaError(Exception):
    pass


class Gpu:
    def __init__(self, folder: str, facts: dict[str, Any]) -> None:
        self.folder, self.settings = folder, {**DEFAULTS, **facts}
        self.blocks: dict[int, Any] = {}
        self.peers: set[Gpu] = set()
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
            raise CudaError(self.error)
        return address

    def read(self, address: int, size: int) -> bytes:
        return ctypes.string_at(self.own(address, size), size)

    def write(self, address: int, data: bytes, spoil: bool) -> None:
        ctypes.memmove(self.own(address, len(data)), data, len(data))
        if spoil:
            ctypes.c_ubyte.from_address(address + len(data) // 2).value ^= 0x10

    def spend(self, amount: float, rate: str, speed: float = 1) -> None:
        self.seconds += amount / (RATES[rate] * min(speed, self.settings["speed"]))


def parts(gpu: dict[str, Any]) -> list[str]:
    instances = range({**DEFAULTS, **gpu}["mig_instances"])
    return [f"MIG-{gpu['uuid'][4:-1]}{instance}" for instance in instances] if gpu["mig"] else [gpu["uuid"]]
