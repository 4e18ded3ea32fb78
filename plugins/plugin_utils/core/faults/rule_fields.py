"""The fields that a site's rule can name. JMESPath takes any other for null, so the rule would never fire."""

from typing import Any

from ..text import nearest
from .counters import COUNTERS

# The fields of a part of the evidence, or of each item if it is a list. None where they cannot be known.
Shape = dict[str, "Shape"] | None

CHECKPOINT = "checkpoint:"


def _part(plain: str = "", **parts: Shape) -> Shape:
    return {**{name: {} for name in plain.split()}, **parts}


def _probe(plain: str = "", **parts: Shape) -> Shape:
    return _part(f"status detail {plain}", **parts)


_COUNTERS = _part(" ".join([*COUNTERS, "retired_pages"]))
_GPU = _part(
    "pci uuid serial model vbios minor mig persistence utilization temperature clock_events pcie_width pcie_max_width "
    "nvlinks fabric recovery flags",
    counters=_COUNTERS,
    processes=_part("pid sharing"),
    errors=None,
)
_PORT = _part("name layer state physical rate virtual guid firmware subnet", counters=_COUNTERS)
_EVENT = _part("kind code device level words caused_by line count first marks age boot_id")
_PROBES = {
    "gpu": _probe("driver error", gpus=_GPU),
    "rdma": _probe("bridges", ports=_PORT),
    "pci": _probe("silent nvswitches", gpus=None),
    "tenants": _probe(
        "ours servers sockets_unread", processes=_part("pid started name user minors workload stuck_peers")
    ),
    "disks": _probe(filesystems=_part("path read_only used_percent error")),
    "nvme": _probe(drives=_part("name state critical_warning")),
    "host": _probe("kernel nvidia_library bios product serial uuid machine_id agent"),
    "kernel_log": _probe("gaps", events=_EVENT, cursor=None, since=None),
    "site": _probe(reports=_part("fault device summary stamp")),
    "peers": _probe(peers=None),
    "waivers": _probe(),
    CHECKPOINT: _probe("mount server written error"),
}
EVIDENCE = _part("boot_id uptime hostname", probes=_PROBES)

# Each part of these is applied to what the one before it gave.
_CHAINS = ("subexpression", "index_expression", "projection", "flatten", "pipe")
_SAME = ("current", "identity", "index", "slice")
# JMESPath reads it as a field, which gives null just as it was meant to.
_BARE_NULL = {"type": "field", "children": [], "value": "null"}
_KEEPS_ITEMS = ("sort_by", "max_by", "min_by", "reverse", "to_array")


def follow(node: Any, shape: Shape = EVIDENCE) -> Shape:
    """The shape of what a parsed expression gives. Raises ValueError at a field that cannot be there."""
    kind, parts = node["type"], node["children"]
    if kind == "field":
        return _field(node["value"], shape)
    if kind in _SAME:
        return shape
    if kind in _CHAINS:
        for part in parts:
            shape = follow(part, shape)
        return shape
    if kind == "filter_projection":
        items = follow(parts[0], shape)
        follow(parts[2], items)
        return follow(parts[1], items)
    if kind == "value_projection":
        follow(parts[0], shape)
        return follow(parts[1], None)
    if kind == "comparator" and parts[1] == _BARE_NULL:
        follow(parts[0], shape)
        return None
    if kind == "comparator" and shape and parts[1]["type"] == "field" and parts[1]["value"] not in shape:
        raise ValueError(f"{parts[1]['value'][:60]!r} is no field. Put text in single quotes, and true in backticks")
    # In a function, an &expression is applied to the items of the other argument.
    given = [follow(part, shape) for part in parts if part["type"] != "expref"]
    for part in parts:
        if part["type"] == "expref":
            follow(part["children"][0], given[0] if given else None)
    return given[0] if given and kind == "function_expression" and node["value"] in _KEEPS_ITEMS else None


def _field(name: str, shape: Shape) -> Shape:
    if shape is None:
        return None
    if (key := CHECKPOINT if name.startswith(CHECKPOINT) else name) in shape:
        return shape[key]
    hint = nearest(name, shape) or (f" There it has {', '.join(shape)}." if shape else "")
    raise ValueError(f"the evidence has no field {name[:60]!r} at that place.{hint}")
