"""InfiniBand and RoCE ports, from sysfs."""

from __future__ import annotations

import ipaddress
import re
import socket
import struct
from pathlib import Path

from .files import Facts, absent, entries, optional, read

_PORT_COUNTERS = (
    "counters/link_downed",
    "counters/link_error_recovery",
    "counters/symbol_error",
    "counters/port_rcv_errors",
    "counters/local_link_integrity_errors",
    "counters/excessive_buffer_overrun_errors",
    "counters/port_xmit_discards",
    "hw_counters/local_ack_timeout_err",
    "hw_counters/rnr_nak_retry_err",
    "hw_counters/roce_slow_restart",
)
_NETDEV_COUNTERS = ("carrier_changes", "statistics/rx_crc_errors")
_SLOT = re.compile(r"PCI_SLOT_NAME=(.*)\.")
_BRIDGE_MARK, _BRIDGE_RATE = "SMDL=SW_MNG", 100


def collect(root: Path) -> Facts:
    """`bridges`, if there are any, names the ports that lead only to the host's own NVSwitches."""
    adapters = root / "sys/class/infiniband"
    ports = [
        _port(root, adapters / adapter, number)
        for adapter in entries(adapters)
        for number in entries(adapters / adapter / "ports")
    ]
    bridges = _bridges(adapters, ports)
    ports = [port for port in ports if port["name"] not in bridges]
    return {"ports": ports, **({"bridges": bridges} if bridges else {}), **({} if ports else absent("no RDMA adapter"))}


def _bridges(adapters: Path, ports: list[Facts]) -> list[str]:
    """HGX B200 and B300 manage NVLink through a ConnectX, some of whose PCI functions say so in their product data."""
    # Product data is slow to read, and only root may.
    slow = (port["name"] for port in ports if port["layer"] == "InfiniBand" and port["rate"] <= _BRIDGE_RATE)
    devices = {name: adapters / name.partition("/")[0] / "device" for name in slow}
    slots = {name: _SLOT.findall(optional(device / "uevent")) for name, device in devices.items()}
    marked = [slots[name] for name, device in devices.items() if _BRIDGE_MARK in optional(device / "vpd")]
    return [name for name, slot in slots.items() if slot in marked]


def _port(root: Path, adapter: Path, number: str) -> Facts:
    port = adapter / "ports" / number
    layer = optional(port / "link_layer")
    counters = _counters(port, _PORT_COUNTERS)
    if layer == "Ethernet":
        netdev = optional(port / "gid_attrs/ndevs/0") or next(iter(entries(adapter / "device/net")), "")
        counters.update(_counters(root / "sys/class/net" / netdev, _NETDEV_COUNTERS))
        subnet = _ip_subnet(root, netdev)
    else:
        gid = optional(port / "gids/0")
        subnet = str(ipaddress.ip_network(f"{gid}/64", strict=False)) if gid else ""
    return {
        "name": f"{adapter.name}/{number}",
        "layer": layer,
        # An adapter whose firmware has died fails these reads.
        "state": optional(port / "state").rpartition(" ")[2] or "UNREADABLE",
        "physical": optional(port / "phys_state").partition(": ")[2],
        "rate": float(optional(port / "rate").partition(" ")[0] or 0),
        "virtual": (adapter / "device/physfn").exists(),
        "guid": optional(adapter / "node_guid"),
        "firmware": optional(adapter / "fw_ver"),
        "subnet": subnet,
        "counters": counters,
    }


def _counters(folder: Path, files: tuple[str, ...]) -> dict[str, int | None]:
    """Those above zero, and None for one that exists but cannot be read now."""
    counters: dict[str, int | None] = {}
    for file in files:
        try:
            value = int(read(f"{folder}/{file}"))
        except FileNotFoundError:
            continue
        except (OSError, ValueError):
            value = None
        if value != 0:
            counters[file.rpartition("/")[2]] = value
    return counters


def _ip_subnet(root: Path, netdev: str) -> str:
    """The IPv4 network that the interface is on: its first route with no gateway."""
    with (root / "proc/net/route").open() as routes:
        for route in map(str.split, routes):
            if route[0] == netdev and not int(route[2], 16) and int(route[7], 16):
                address, mask = (socket.inet_ntoa(struct.pack("=I", int(route[column], 16))) for column in (1, 7))
                return str(ipaddress.ip_network(f"{address}/{mask}", strict=False))
    return ""
