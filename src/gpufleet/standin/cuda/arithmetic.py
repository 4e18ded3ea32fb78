"""What the kernels and cuBLAS calculate, worked out apart from the code that checks it."""

from __future__ import annotations

import struct
from array import array
from functools import cache
from operator import mul
from typing import Any

FP32, FP16, BF16 = 0, 2, 14


@cache
def pattern(words: int, seed: int, keep: int, flip: int) -> bytes:
    hashes = (index * 0x5851F42D4C957F2D % 2**64 for index in range(seed, seed + words))
    return array("Q", [(word ^ word >> 32) & keep ^ flip for word in hashes]).tobytes()


def report(found: bytes, wanted: bytes) -> bytes:
    wrong = {index: a ^ b for index, (a, b) in enumerate(zip(array("Q", found), array("Q", wanted))) if a != b}
    bits = 0
    for difference in wrong.values():
        bits |= difference
    return struct.pack("3Q", len(wrong), min(wrong), bits)


def answers(threads: int, rounds: int) -> bytes:
    states, sums = list(range(threads)), [0] * threads
    for _ in range(rounds):
        states = [(state * 1664525 + 1013904223) & 0xFFFFFFFF for state in states]
        sums = [total + (state >> 24) * (state % 256 + (state >> 24)) for total, state in zip(sums, states)]
    return array("I", [(state + total) & 0xFFFFFFFF for state, total in zip(states, sums)]).tobytes()


@cache
def product(a: bytes, b: bytes, k: int, inputs: int, output: int) -> bytes:
    def columns(data: bytes) -> list[Any]:
        if inputs == FP16:
            numbers: Any = struct.unpack(f"{len(data) // 2}e", data)
        else:
            numbers = array("f", array("I", [half << 16 for half in array("H", data)]).tobytes()).tolist()
        return [numbers[start : start + k] for start in range(0, len(numbers), k)]

    left = columns(a)
    entries = [sum(map(mul, row, column)) for column in columns(b) for row in left]
    if output == FP16:
        return struct.pack(f"{len(entries)}e", *entries)
    singles = array("f", entries).tobytes()
    return singles if output == FP32 else array("H", singles)[1::2].tobytes()
