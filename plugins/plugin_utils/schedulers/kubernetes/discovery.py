"""The cluster's GPU nodes, for an inventory."""

import math
from collections import defaultdict
from collections.abc import Collection

from ...core.scheduler_settings import SchedulerPolicy
from ..base import GpuNode
from .api import Api, Json, labels
from .blocks import NODES
from .gpus import DRA, GpuResources, NodeGpus

# The first of these that a node has names its pool.
_POOL_LABELS = (
    "gpufleet.io/pool",
    "cloud.google.com/gke-nodepool",
    "eks.amazonaws.com/nodegroup",
    "kubernetes.azure.com/agentpool",
    "karpenter.sh/nodepool",
)
_ADDRESS_TYPES = ("InternalIP", "ExternalIP", "InternalDNS", "ExternalDNS", "Hostname")


def gpu_nodes(api: Api, policy: SchedulerPolicy) -> list[GpuNode]:
    resources, devices = GpuResources(policy.gpu_resources), _dra_gpus(api, policy.gpu_drivers)
    found = []
    for node in api.items(NODES):
        name, gpus = node["metadata"]["name"], NodeGpus.read(node, resources, "capacity")
        # A node whose driver has failed offers nothing, and is the one that most needs a sweep.
        if gpus.amounts or name in devices or gpus.model or gpus.labels.get("nvidia.com/gpu.present") == "true":
            count = math.ceil(round(gpus.physical(gpus.amounts), 6)) or len(devices.get(name, ()))
            pools = [labels(node)[label] for label in _POOL_LABELS if label in labels(node)]
            found.append(GpuNode(name, _address(node), count, gpus.model, tuple(pools[:1]), labels(node)))
    return sorted(found, key=lambda node: node.name)


def _dra_gpus(api: Api, drivers: Collection[str]) -> dict[str, set[str]]:
    """Each node's physical GPUs. NVIDIA's driver also lists them as slices, and again for passthrough."""
    gpus = defaultdict[str, set[str]](set)
    if dra := api.group(DRA):
        for spec in (each["spec"] for each in api.items(f"{dra}/resourceslices")):
            if spec["driver"] in drivers and "nodeName" in spec:
                names = (device["name"] for device in spec.get("devices", ()))
                gpus[spec["nodeName"]].update(name.partition("-mig-")[0] for name in names if "-vfio-" not in name)
    return gpus


def _address(node: Json) -> str:
    addresses = node["status"].get("addresses", ())
    return next((each["address"] for kind in _ADDRESS_TYPES for each in addresses if each["type"] == kind), "")
