"""How fast a sound GPU or link is, and whether a measured speed is fast enough.

A speed must reach every mark that is known. The median finds the odd one out, the host's own history finds a
decline, and the rated figure finds what is slow on every host, or in a fleet too small to have a median.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from .steps import Verdict

OF_MEDIAN = 0.95
OF_HISTORY = 0.90
OF_RATED = 0.90
# Best cases, which a sound GPU under a sustained load stays well below.
OF_BEST_GEMM = 2 / 3
OF_GEMM_SPECIFICATION = 0.45
OF_MEMORY_SPECIFICATION = 0.60

# Copies vary more from run to run, and from slot to slot, than matrix products do.
OF_MEDIAN_FOR_LINKS = 0.90
_STEADY = ("gemm_TFLOPS", "memory_GBps")
SPEED_UNITS = ("_TFLOPS", "_GBps", "_Gbps", "_MBps")

Overrides = Mapping[str, Mapping[str, float]]
"""A site's own floors, by a part of the model's name and then by metric. They replace the rated ones."""


@dataclass(frozen=True, slots=True)
class Mark:
    figure: float
    share: float
    source: str

    @property
    def floor(self) -> float:
        return self.figure * self.share

    def __str__(self) -> str:
        return self.source if self.share == 1 else f"{self.share:.0%} of {self.source}, {self.figure:g}"


@dataclass(frozen=True, slots=True)
class SpeedVerdict:
    verdict: Verdict
    detail: str


def _floors(host: float, peer: float = 0, all_reduce: float = 0) -> dict[str, Mark]:
    figures = {
        "host_to_device_GBps": host,
        "device_to_host_GBps": host,
        "peer_GBps": peer,
        "all_reduce_GBps": all_reduce,
    }
    return {metric: Mark(figure, 1, "the rated floor") for metric, figure in figures.items() if figure}


def _memory(specification: float) -> dict[str, Mark]:
    return {"memory_GBps": Mark(specification, OF_MEMORY_SPECIFICATION, "the specification")}


def _sxm(best_gemm: float, memory: float, floors: dict[str, Mark]) -> dict[str, Mark]:
    return {"gemm_TFLOPS": Mark(best_gemm, OF_BEST_GEMM, "the best published result"), **_memory(memory), **floors}


def _pcie(gemm: float, memory: float) -> dict[str, Mark]:
    """A card's links depend on the server around it, so they have no rated figure."""
    return {"gemm_TFLOPS": Mark(gemm, OF_GEMM_SPECIFICATION, "the specification"), **_memory(memory)}


# By the name that the driver gives. Other variants (NVL, 40 GB, Grace) differ, and so have no rated figures.
# Floors are from Azure's azurehpc-health-checks, and the rest from Stas Bekman's ml-engineering.
RATED = {
    r"A100-SXM4-80GB": _sxm(271, 2000, _floors(host=21, peer=238, all_reduce=228)),
    r"H100(?: 80GB HBM3|[ -]SXM5?(?:[ -]80GB)?)": _sxm(795, 3350, _floors(host=48, peer=335, all_reduce=460)),
    r"H200": _sxm(795, 4800, _floors(host=48, peer=335, all_reduce=431)),
    r"B200": _sxm(1745, 8000, _floors(host=48) | {"all_reduce_GBps": Mark(846, OF_RATED, "a published result")}),
    r"A100 80GB PCIe": _pcie(312, 1940),
    r"H100 PCIe": _pcie(756, 2000),
}
# On a board of four, GPUs share their links out between them instead of meeting at a switch.
_FOR_EIGHT_GPUS = ("peer_GBps", "all_reduce_GBps")
# The floor of `ib_write_bw` in Gb/s, by the model and the line rate for which it was set.
_RDMA_FLOORS = {("A100", 200): 180, ("H100", 400): 380, ("H200", 400): 360}


def is_speed(metric: str) -> bool:
    """Whether a test's metric is one for `judge_speed`. A slow GPU is each of its partners' slowest peer."""
    return metric.endswith(SPEED_UNITS) and metric != "slowest_peer_GBps"


def rated(metric: str, model: str, overrides: Overrides, gpus: int = 8, line_rate: float | None = None) -> Mark | None:
    """The mark that needs no other host. `line_rate` is the Gb/s that the NIC is meant to have."""
    same = metric.removeprefix("nvbandwidth_")
    for part in sorted(overrides, key=lambda name: (name.lower() == "all", -len(name))):
        floor = overrides[part].get(metric, overrides[part].get(same))
        if floor is not None and _names(model, part):
            return Mark(floor, 1, "the site's floor")
    if metric == "rdma_write_Gbps":
        return _rdma(model, line_rate)
    if same in _FOR_EIGHT_GPUS and gpus != 8:
        return None
    known = (marks for name, marks in RATED.items() if re.fullmatch(f"(?:NVIDIA )?{name}", model.strip(), re.I))
    return next(known, {}).get(same)


def judge_speed(
    metric: str,
    measured: float,
    model: str,
    overrides: Overrides,
    fleet_median: float | None,
    own_history: Sequence[float],
    *,
    gpus: int = 8,
    line_rate: float | None = None,
) -> SpeedVerdict:
    """`fleet_median` is of this metric on this model, and `own_history` holds the device's earlier passes."""
    if not (math.isfinite(measured) and measured > 0):
        return SpeedVerdict(Verdict.ERROR, f"{metric} is {measured}, which is no measurement.")
    marks = [rated(metric, model, overrides, gpus, line_rate), *_observed(metric, fleet_median, own_history)]
    mark = max(filter(None, marks), key=lambda each: each.floor, default=None)
    if mark is None:
        detail = f"{metric} is {measured:g}. Nothing is known of {model or 'this model'} to compare it with."
        return SpeedVerdict(Verdict.PASS, detail)
    verdict, relation = (Verdict.PASS, "reaches") if measured >= mark.floor else (Verdict.FAIL, "is under")
    detail = f"{metric} of {measured:g} {relation} the expected {mark.floor:g} ({mark})."
    return SpeedVerdict(verdict, detail)


def _observed(metric: str, fleet_median: float | None, own_history: Sequence[float]) -> Iterator[Mark]:
    if fleet_median:
        yield Mark(fleet_median, OF_MEDIAN if metric in _STEADY else OF_MEDIAN_FOR_LINKS, "the fleet median")
    if own_history:
        yield Mark(median(own_history), OF_HISTORY, "its own earlier results")


def _rdma(model: str, line_rate: float | None) -> Mark | None:
    for (part, rate), floor in _RDMA_FLOORS.items():
        if _names(model, part) and line_rate == rate:
            return Mark(floor, 1, "the rated floor")
    return Mark(line_rate, OF_RATED, "the line rate") if line_rate else None


def _names(model: str, part: str) -> bool:
    """Whether the model's name has these whole words: A10 is not A100, and H200 is not GH200. `all` fits any."""
    return part.lower() == "all" or bool(re.search(rf"\b{re.escape(part.strip())}\b", model, re.I))
