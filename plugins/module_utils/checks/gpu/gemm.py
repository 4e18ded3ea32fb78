"""Matrix products on the tensor cores: are they right, and how fast are they?"""

from __future__ import annotations

import random
import struct
from collections.abc import Sequence
from operator import mul
from statistics import median
from typing import Callable, NamedTuple

from ..outcome import PASS, HardwareError, Outcome
from .cublas import CUDA_R_16BF, CUDA_R_16F, CUDA_R_32F, Cublas
from .device import Buffer, Device
from .single import random_pattern

LARGEST_SIZE = 8192
PRODUCTS_PER_ROUND = 8
SAMPLES = 16
FOUR_TIMES = 0x0001_0001_0001_0001  # A word of a pattern holds four 16-bit numbers.


class Format(NamedTuple):
    """A 16-bit number format. Each pair of masks says which bits are random, and which are set."""

    name: str
    code: int
    decode: Callable[[bytes], Sequence[float]]
    exact: tuple[int, int]
    """Eighths from 1 to 2, of either sign. Their products add up exactly in single precision, in any order."""
    varied: tuple[int, int]
    """Anything from 1/8 to 2. Power, and so speed, depends on how many bits change, as in real work."""


def _decode_bf16(data: bytes) -> Sequence[float]:
    wide = bytearray(2 * len(data))
    wide[2::4], wide[3::4] = data[::2], data[1::2]
    return struct.unpack(f"<{len(data) // 2}f", wide)


BF16 = Format("BF16", CUDA_R_16BF, _decode_bf16, (0x8070, 0x3F80), (0x81FF, 0x3E00))
FP16 = Format(
    "FP16", CUDA_R_16F, lambda data: struct.unpack(f"<{len(data) // 2}e", data), (0x8380, 0x3C00), (0x8FFF, 0x3000)
)


def gemm(gpu: Device, rounds: int, library: str | None) -> Outcome:
    cublas = Cublas(gpu, library)
    size = LARGEST_SIZE
    while 32 * size * size > gpu.memory()[0]:
        size //= 2
    matrix = 2 * size * size
    with gpu.allocate(3 * matrix) as inputs, gpu.allocate((PRODUCTS_PER_ROUND + 1) * matrix) as outputs:
        # BF16 came with Ampere.
        bench = _Bench(gpu, cublas, BF16 if gpu.generation >= 8 else FP16, size, inputs, outputs)
        bench.prove_exact()
        tflops = bench.measure(rounds)
        bench.prove_exact()  # Again, now that the GPU is warm.
    detail = f"{bench.numbers.name} products of size {size} are right, at {tflops:.0f} TFLOPS."
    return Outcome(PASS, detail, {"gemm_TFLOPS": tflops})


class _Bench(NamedTuple):
    gpu: Device
    cublas: Cublas
    numbers: Format
    size: int
    inputs: Buffer
    """Three matrices' worth of columns. The first factor starts at column 0, and the second at column `size`."""
    outputs: Buffer

    def prove_exact(self) -> None:
        """Check some entries on the CPU, and all against a second product in which other cores calculate them."""
        size, shift = self.size, self.size // 8
        self._fill(self.numbers.exact)
        first, second = (self.outputs.part(n * 4 * size * size, 4 * size * size) for n in range(2))
        self._multiply(first, CUDA_R_32F)
        self._multiply(second, CUDA_R_32F, shift)
        for _ in range(SAMPLES):
            row, column = random.randrange(size), random.randrange(size)
            factors = (self.numbers.decode(self.gpu.read(self._column(n))) for n in (row, size + column))
            expected = sum(map(mul, *factors))
            (found,) = struct.unpack("<f", self.gpu.read(first.part(4 * (column * size + row), 4)))
            if found != expected:
                raise HardwareError(f"A matrix product is wrong: entry ({row}, {column}) is {found}, not {expected}.")
        shared = first.part(4 * size * shift, 4 * size * (size - shift))
        self.gpu.compare(shared, second, "Two calculations of one matrix product differ")

    def measure(self, rounds: int) -> float:
        """The median TFLOPS. cuBLAS repeats a product bit for bit, so every one must equal the first."""
        matrix = 2 * self.size * self.size
        reference, *products = (self.outputs.part(n * matrix, matrix) for n in range(PRODUCTS_PER_ROUND + 1))
        self._fill(self.numbers.varied)
        self._multiply(reference, self.numbers.code)
        seconds = []
        for _ in range(rounds):
            seconds.append(self.gpu.seconds(lambda n: self._multiply(products[n], self.numbers.code), len(products)))
            for product in products:
                self.gpu.compare(product, reference, "A matrix product changed when it was repeated")
        return 2 * self.size**3 / median(seconds) / 1e12

    def _fill(self, masks: tuple[int, int]) -> None:
        keep, flip = (mask * FOUR_TIMES for mask in masks)
        self.gpu.fill(self.inputs, random_pattern()._replace(keep=keep, flip=flip))

    def _column(self, index: int) -> Buffer:
        return self.inputs.part(2 * self.size * index, 2 * self.size)

    def _multiply(self, product: Buffer, output: int, shift: int = 0) -> None:
        a, b = self._column(0), self._column(self.size + shift)
        self.cublas.multiply(self.size, a, b, self.numbers.code, product, output)
