"""Which machine this is, and what it runs."""

from __future__ import annotations

import os
from pathlib import Path

from . import nvidia
from .files import Facts, boot_id, optional, read, uptime

# Control groups cost a few lookups, where a search of the processes would read thousands of files.
# Every kind of kubelet makes `kubepods`, and it outlasts a restart of the kubelet, as the pods do.
_AGENT_GROUPS = {
    "kubepods.slice": "kubelet",
    "kubepods": "kubelet",
    "system.slice/slurmd.service": "slurmd",
    "system.slice/slurmstepd.scope": "slurmd",
}
_HIERARCHIES = ("sys/fs/cgroup", "sys/fs/cgroup/systemd")  # Versions 2 and 1.


def identity(root: Path) -> Facts:
    return {
        "boot_id": boot_id(root),
        "uptime": uptime(root),
        "hostname": read(root / "proc/sys/kernel/hostname"),
    }


def collect(root: Path) -> Facts:
    """Only root can read the machine's serial and UUID."""
    dmi = root / "sys/class/dmi/id"
    library = next(iter(nvidia.libraries(root, nvidia.NVML)), None)
    return {
        "kernel": read(root / "proc/sys/kernel/osrelease"),
        "nvidia_library": library.resolve().name.removeprefix("libnvidia-ml.so.") if library else "",
        "bios": optional(dmi / "bios_version"),
        "product": optional(dmi / "product_name"),
        "serial": optional(dmi / "product_serial"),
        "uuid": optional(dmi / "product_uuid"),
        "machine_id": optional(root / "etc/machine-id"),
        "agent": _agent(root),
    }


def _agent(root: Path) -> str:
    """The scheduler's agent that runs here, if any."""
    for group, agent in _AGENT_GROUPS.items():
        if any(os.access(f"{root}/{hierarchy}/{group}", os.F_OK) for hierarchy in _HIERARCHIES):
            return agent
    return ""
