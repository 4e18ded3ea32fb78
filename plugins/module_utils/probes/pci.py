"""NVIDIA devices as the PCI bus sees them, which needs no working driver."""

from __future__ import annotations

from pathlib import Path

from .files import Facts, entries, optional

_NVIDIA = "0x10de"
_DISPLAY_CLASS, _BRIDGE_CLASS = "0x03", "0x0680"


def collect(root: Path) -> Facts:
    """`gpus` maps each address to its kernel driver. `silent` lists those that no longer answer on the bus."""
    gpus, silent, nvswitches = {}, [], 0
    devices = root / "sys/bus/pci/devices"
    for address in entries(devices):
        if optional(f"{devices}/{address}/vendor") != _NVIDIA or (devices / address / "physfn").exists():
            continue
        device, slot = devices / address, address.rpartition(".")[0]
        kind = optional(device / "class")
        if kind.startswith(_BRIDGE_CLASS):
            nvswitches += 1
        elif kind.startswith(_DISPLAY_CLASS):
            gpus[slot] = (device / "driver").readlink().name if (device / "driver").is_symlink() else ""
            with (device / "config").open("rb", buffering=0) as config:
                # A read that no device answers gives all ones.
                if config.read(2) == b"\xff\xff":
                    silent.append(slot)
    return {"gpus": gpus, "silent": silent, "nvswitches": nvswitches}
