"""Readers of test tools' output. A pass needs the tool's own closing lines, and applies no speed threshold."""

from __future__ import annotations

from ..outcome import ERROR, Outcome
from . import dcgm, fio, gpu_burn, ib_write_bw, nccl, nvbandwidth
from .text import clean, decode

READERS = {
    "dcgm": dcgm.read,
    "fio": fio.read,
    "gpu_burn": gpu_burn.read,
    "ib_write_bw": ib_write_bw.read,
    "nccl": nccl.read,
    "nvbandwidth": nvbandwidth.read,
}


def judge(tool: str, output: bytes) -> Outcome:
    text = clean(decode(output))
    try:
        return READERS[tool](text)
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError) as error:
        return Outcome(ERROR, f"The output is not laid out as {tool} writes it ({type(error).__name__}: {error}).")
