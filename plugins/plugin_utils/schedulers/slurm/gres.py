"""Slurm's generic resources, counted in physical GPUs."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

# `gpu:h100:4(S:0-1)` on a node; `gres:gpu:2`, `gres/gpu:2` or `gres/gpu:h100=2` on a job, by release and field.
_ENTRY = re.compile(r"(?:gres[:/])?(gpu|shard|mps)(?::(.*?))??(?:[:=](\d+)([KM]?))?")
_MULTIPLIER = {"": 1, "K": 2**10, "M": 2**20}
_MIG_PROFILE = re.compile(r"(?<![a-z\d])(\d)g\.(\d+)gb")


@dataclass(frozen=True, slots=True)
class Gres:
    name: str
    type: str
    count: int

    @property
    def mig_share(self) -> float | None:
        """The part of a GPU that one of these is, if it is a MIG slice."""
        if not (profile := _MIG_PROFILE.search(self.type.lower())):
            return None
        slices, gigabytes = int(profile[1]), int(profile[2])
        return slices / (4 if gigabytes == 6 * slices else 7)  # An A30 has four slices of 6 GB; the others seven.


@lru_cache(maxsize=4096)  # A cluster's jobs repeat a few requests.
def parse(text: str) -> Sequence[Gres]:
    entries = (_ENTRY.fullmatch(entry) for entry in re.sub(r"\([^()]*\)", "", text).split(","))
    found = [Gres(e[1], e[2] or "", int(e[3] or 1) * _MULTIPLIER[e[4] or ""]) for e in entries if e]
    if "=" not in text:
        return found
    # A job's totals list each resource twice: by type, and over all types.
    typed = {gres.name for gres in found if gres.type}
    return [gres for gres in found if gres.type or gres.name not in typed]


def physical(offered: Sequence[Gres]) -> int:
    """The GPUs in a node. With MIG it is the fewest that could hold the slices, because Slurm names no parents."""
    return math.ceil(round(_gpus(offered), 6))


def share(taken: Sequence[Gres], offered: Sequence[Gres]) -> float:
    """The physical GPUs that `taken` amounts to, on a node that offers `offered`."""
    total = 0.0
    for gres in taken:
        if gres.name == "gpu" and gres.type:
            total += _gpus([gres])
        elif units := sum(other.count for other in offered if other.name == gres.name):
            total += gres.count * _gpus(offered) / units
    return total


def _gpus(resources: Sequence[Gres]) -> float:
    return sum(gres.count * (gres.mig_share or 1) for gres in resources if gres.name == "gpu")
