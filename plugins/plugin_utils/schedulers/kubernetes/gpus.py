"""Physical GPUs, from resources that may be whole GPUs, MIG slices, time-slicing replicas or DRA devices."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import translate
from typing import Self

from kubernetes.utils.quantity import parse_quantity

from .api import Json, labels

DRA = "resource.k8s.io"

_MIG_PROFILE = re.compile(r"mig[- ](?:\d+c\.)?(\d+)g", re.IGNORECASE)
# The compute slices of a GPU that supports MIG.
_SLICES, _A30_SLICES = 7, 4


class GpuResources:
    """The resource names that the policy calls GPUs."""

    def __init__(self, patterns: Collection[str]) -> None:
        self._names = re.compile("|".join(map(translate, patterns)) or "(?!)")

    def among(self, quantities: Mapping[str, str]) -> dict[str, int]:
        return {name: int(parse_quantity(amount)) for name, amount in quantities.items() if self._names.match(name)}

    def requested(self, spec: Json) -> Counter[str]:
        """What a pod holds: init containers run one at a time, and sidecars beside all that starts after them."""
        running: Counter[str] = Counter()
        peak: Counter[str] = Counter()
        for container in spec.get("initContainers", ()):
            if container.get("restartPolicy") == "Always":
                running.update(self._of(container))
            else:
                peak |= running + Counter(self._of(container))
        for container in spec["containers"]:
            running.update(self._of(container))
        return peak | running

    def _of(self, container: Json) -> dict[str, int]:
        resources = container.get("resources", {})
        return self.among({**resources.get("limits", {}), **resources.get("requests", {})})


@dataclass(frozen=True, slots=True)
class NodeGpus:
    """How a node divides its GPUs, as NVIDIA's feature discovery labels it."""

    labels: Mapping[str, str] = field(default_factory=dict)
    amounts: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def read(cls, node: Json, resources: GpuResources, status_field: str) -> Self:
        nvidia = {key: value for key, value in labels(node).items() if key.startswith("nvidia.com/")}
        return cls(nvidia, resources.among(node.get("status", {}).get(status_field, {})))

    @property
    def model(self) -> str:
        return self.labels.get("nvidia.com/gpu.product", "")

    @property
    def offered(self) -> float | None:
        """None when the resources do not add up to whole GPUs: MIG profiles may leave slices unused."""
        sliced = any(amount and self._mig_share(name) for name, amount in self.amounts.items())
        return None if sliced or not self.amounts else self.physical(self.amounts)

    def physical(self, amounts: Mapping[str, int]) -> float:
        return sum(amount * (self._mig_share(name) or 1) / self._replicas(name) for name, amount in amounts.items())

    def claimed(self, claim: Json | None, drivers: Collection[str]) -> float:
        """One pod's part of a DRA claim. A claim that cannot be read counts as a GPU."""
        status = (claim or {}).get("status", {})
        results = status.get("allocation", {}).get("devices", {}).get("results")
        if results is None:
            return 1
        devices = [result["device"] for result in results if result["driver"] in drivers]
        shares = (self._slices(device) or (1 / _SLICES if "-mig-" in device else 1) for device in devices)
        return sum(shares) / max(len(status.get("reservedFor", ())), 1)

    def _mig_share(self, resource: str) -> float | None:
        # Under the `single` strategy, slices pass as nvidia.com/gpu and only the model's name tells.
        return self._slices(resource) or self._slices(self.model)

    def _slices(self, name: str) -> float | None:
        profile = _MIG_PROFILE.search(name)
        models = (value for key, value in self.labels.items() if key.endswith(".product"))
        return profile and int(profile[1]) / (_A30_SLICES if any("A30" in model for model in models) else _SLICES)

    def _replicas(self, resource: str) -> int:
        # Where the shared ones have their own name, those under the plain name are whole.
        if self.amounts.get(f"{resource}.shared"):
            return 1
        replicas = self.labels.get(f"{resource.removesuffix('.shared')}.replicas", "")
        return max(int(replicas), 1) if replicas.isdecimal() else 1
