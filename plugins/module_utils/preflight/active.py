"""The execution test, on the GPUs that are certainly this job's own."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from ..checks.gpu import inventory, suite
from ..checks.gpu.inventory import Gpu
from ..checks.outcome import Result, result
from ..probes.files import Facts

# NVIDIA's images set NVIDIA_VISIBLE_DEVICES to `all`, and its numbers are the host's, so only its UUIDs count.
_NUMBERS_IN = ("SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES")
_UUIDS_IN = ("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")


def try_own_gpus(root: Path, seen: list[Facts], environment: Mapping[str, str], seconds: float) -> list[Result]:
    """`seen` is the GPU probe's list. A GPU that a process is using gets no result."""
    if not (own := _own_uuids(seen, environment)):
        return []
    idle, untested = inventory.select(root, [], 0, seconds)
    gpus: list[Gpu] = [gpu._replace(parts=parts) for gpu in idle if (parts := [p for p in gpu.parts if p in own])]
    unlisted = [result("execution", "", outcome) for device, outcome in untested if not device]
    return unlisted + suite.run_on_each(["execution"], gpus, {}, root, seconds)


def _own_uuids(gpus: list[Facts], environment: Mapping[str, str]) -> set[str]:
    for name in _UUIDS_IN:
        if uuids := re.findall(r"(?:GPU|MIG)-[\w/-]+", environment.get(name, "")):
            return set(uuids)
    listed = next((environment[name] for name in _NUMBERS_IN if name in environment), "")
    # Under MIG the numbers count instances, in an order that only Slurm knows.
    if not re.fullmatch(r"\d+(,\d+)*", listed, re.ASCII) or any(gpu["mig"] for gpu in gpus):
        return set()
    numbers = set(map(int, listed.split(",")))
    # A number is a place on the bus or a /dev/nvidiaN, by how gres.conf was written. Both must agree.
    return {gpu["uuid"] for place, gpu in enumerate(gpus) if place in numbers and gpu["minor"] in numbers}
