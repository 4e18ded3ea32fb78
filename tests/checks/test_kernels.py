"""The stand-in library runs no PTX, so the kernels themselves are interpreted here, and assembled where ptxas is."""

import re
import shutil
import struct
import subprocess

import pytest

from ansible_collections.gpufleet.repair.plugins.module_utils.checks.gpu.gemm import BF16, FOUR_TIMES, FP16
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.gpu.kernels import (
    ALL_BITS,
    PTX,
    Pattern,
    calculated,
)
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.gpu.single import ROUNDS
from tests.checks.ptx import launch

WORDS = 29  # No multiple of the 6 threads.
REPORT, FIRST, SECOND, SIZE = 0, 32, 320, 8 * WORDS
PATTERN = Pattern(2**63 - 5)


def sweep(memory, kernel, buffer, source):
    struct.pack_into("3Q", memory, REPORT, 0, ALL_BITS, 0)
    launch(PTX, kernel, memory, [buffer, WORDS, *source, REPORT], blocks=2, threads=3)
    return struct.unpack_from("3Q", memory, REPORT)


def test_a_pattern_and_its_inverse_cover_every_bit_and_no_more():
    memory = bytearray(640)
    sweep(memory, "fill", FIRST, PATTERN)
    sweep(memory, "fill", SECOND, PATTERN.inverse())
    first, second = (struct.unpack_from(f"{WORDS}Q", memory, start) for start in (FIRST, SECOND))
    assert len(set(first)) == WORDS
    assert {a ^ b for a, b in zip(first, second, strict=True)} == {ALL_BITS}
    assert not any(memory[FIRST + SIZE : SECOND] + memory[SECOND + SIZE :])


@pytest.mark.parametrize(("kernel", "source"), [("check", PATTERN), ("compare", (SECOND, 0, 0))])
def test_flipped_bits_are_counted_and_located(kernel, source):
    memory = bytearray(640)
    for buffer in (FIRST, SECOND):
        sweep(memory, "fill", buffer, PATTERN)
    assert sweep(memory, kernel, FIRST, source)[0] == 0
    for word, byte in ((28, 7), (4, 0), (9, 0)):
        memory[FIRST + 8 * word + byte] ^= 0x80
    assert sweep(memory, kernel, FIRST, source) == (3, 4, 2**63 + 0x80)


def test_calculate_gives_what_the_host_expects():
    memory = bytearray(4 * 10)
    launch(PTX, "calculate", memory, [0, ROUNDS], blocks=2, threads=5)
    assert struct.unpack("10I", memory) == tuple(calculated(thread, ROUNDS) for thread in range(5)) * 2


@pytest.mark.parametrize("numbers", [BF16, FP16], ids=["BF16", "FP16"])
def test_matrices_hold_the_numbers_that_exactness_rests_on(numbers):
    def magnitudes(masks):
        memory = bytearray(640)
        sweep(memory, "fill", FIRST, Pattern(1, *(mask * FOUR_TIMES for mask in masks)))
        return set(map(abs, numbers.decode(memory[FIRST : FIRST + SIZE])))

    assert magnitudes(numbers.exact) == {eighths / 8 for eighths in range(8, 16)}
    assert all(1 / 8 <= number < 2 for number in magnitudes(numbers.varied))


@pytest.mark.skipif(not shutil.which("ptxas"), reason="the CUDA toolkit is not installed")
def test_ptxas_accepts_the_kernels(tmp_path):
    (tmp_path / "kernels.ptx").write_text(PTX)
    offered = set(re.findall(r"'sm_(\d+)'", subprocess.check_output(["ptxas", "--help"], text=True)))
    targets = offered & {"70", "75", "80", "89", "90", "100", "120"}
    assert targets
    for target in targets:
        subprocess.run(["ptxas", "--warning-as-error", f"-arch=sm_{target}", "kernels.ptx"], cwd=tmp_path, check=True)
