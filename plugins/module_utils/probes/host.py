"""Which machine this is, and what it runs."""

from __future__ import annotations

import os
from pathlib import Path

from .files import Facts, optional, read

# The GPU Operator and GKE keep the driver outside the loader's path.
_DRIVER_ROOTS = ("usr", "run/nvidia/driver/usr", "home/kubernetes/bin/nvidia")
_LIBRARY_FOLDERS = ("lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "lib64")


def nvidia_library(root: Path) -> Path | None:
    places = (root / top / folder / "libnvidia-ml.so.1" for top in _DRIVER_ROOTS for folder in _LIBRARY_FOLDERS)
    return next(filter(os.path.exists, places), None)


def identity(root: Path) -> Facts:
    return {
        "boot_id": read(root / "proc/sys/kernel/random/boot_id"),
        "uptime": float(read(root / "proc/uptime").split()[0]),
        "hostname": read(root / "proc/sys/kernel/hostname"),
    }


def collect(root: Path) -> Facts:
    """Only root can read the machine's serial and UUID."""
    dmi = root / "sys/class/dmi/id"
    library = nvidia_library(root)
    return {
        "kernel": read(root / "proc/sys/kernel/osrelease"),
        "nvidia_library": library.resolve().name.removeprefix("libnvidia-ml.so.") if library else "",
        "bios": optional(dmi / "bios_version"),
        "product": optional(dmi / "product_name"),
        "serial": optional(dmi / "product_serial"),
        "uuid": optional(dmi / "product_uuid"),
        "machine_id": optional(root / "etc/machine-id"),
    }
