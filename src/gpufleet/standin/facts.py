"""A healthy host's evidence, built without running a probe."""

from __future__ import annotations

import hashlib
from typing import Any

Facts = dict[str, Any]

DRIVER = "570.148.08"
_BUSES = (0x18, 0x2A, 0x3A, 0x5D, 0x9A, 0xAB, 0xBA, 0xDB)


def stable_uuid(*parts: object) -> str:
    text = hashlib.sha256(repr(parts).encode()).hexdigest()
    return f"{text[:8]}-{text[8:12]}-{text[12:16]}-{text[16:20]}-{text[20:32]}"


def pci_address(gpu: int) -> str:
    domain, slot = divmod(gpu, len(_BUSES))
    return f"{domain:04x}:{_BUSES[slot]:02x}:00"


def healthy_gpu(name: str, index: int) -> Facts:
    uuid = stable_uuid(name, index)
    return {
        "pci": pci_address(index),
        "uuid": f"GPU-{uuid}",
        "serial": f"165{int(uuid[:8], 16):010d}",
        "model": "NVIDIA H100 80GB HBM3",
        "vbios": "96.00.99.00.01",
        "minor": index,
        "mig": False,
        "persistence": True,
        "utilization": 0,
        "temperature": 34,
        "clock_events": 1,
        "pcie_width": 16,
        "pcie_max_width": 16,
        "nvlinks": 18,
        "fabric": "ready",
        "recovery": 0,
        "flags": [],
        "counters": {},
        "processes": [],
        "errors": {},
    }


def healthy_port(name: str, index: int) -> Facts:
    guid = stable_uuid(name, "port", index)
    return {
        "name": f"mlx5_{index}/1",
        "layer": "InfiniBand",
        "state": "ACTIVE",
        "physical": "LinkUp",
        "rate": 400.0,
        "virtual": False,
        "guid": f"a088:c203:{guid[:4]}:{guid[4:8]}",
        "firmware": "28.43.2026",
        "subnet": "fe80::/64",
        "counters": {},
    }


def healthy_machine(name: str) -> Facts:
    uuid = stable_uuid(name, "machine")
    identity = {"serial": f"S{uuid[:8].upper()}", "uuid": uuid, "machine_id": uuid.replace("-", "")[::-1]}
    return {"kernel": "6.8.0-60", "bios": "2.4", "product": "Stand-in", "agent": "", **identity}


def healthy_facts(name: str, gpus: int = 8, ports: int = 0, boot_id: str = "", uptime: float = 86400) -> Facts:
    """What the probe module returns for a `StandinHost` of this name and size."""
    boot_id = boot_id or stable_uuid(name, "boot", 0)
    cursor = {"boot_id": boot_id, "seq": 0, "usec": 0}
    ok = {"status": "ok", "detail": ""}
    gpu = {**ok, "driver": DRIVER, "gpus": [healthy_gpu(name, index) for index in range(gpus)]}
    no_gpu = {"status": "absent", "detail": "no NVIDIA driver is installed", "error": "library_not_found"}
    rdma = ok if ports else {"status": "absent", "detail": "no RDMA adapter"}
    on_bus = {pci_address(index): "nvidia" for index in range(gpus)}
    return {
        "boot_id": boot_id,
        "uptime": float(uptime),
        "hostname": name,
        "probes": {
            "gpu": gpu if gpus else no_gpu,
            "kernel_log": {**ok, "events": [], "cursor": cursor, "gaps": [], "since": None},
            "pci": {**ok, "gpus": on_bus, "silent": [], "nvswitches": 0},
            "tenants": {**ok, "processes": []},
            "rdma": {**rdma, "ports": [healthy_port(name, index) for index in range(ports)]},
            "disks": {**ok, "filesystems": [{"path": "/", "read_only": False, "used_percent": 40.0, "error": ""}]},
            "nvme": {**ok, "drives": [{"name": "nvme0", "state": "live", "critical_warning": None}]},
            "host": {**ok, **healthy_machine(name), "nvidia_library": DRIVER if gpus else ""},
            "site": {**ok, "reports": []},
        },
    }
