"""The /proc and /sys that a stand-in host's hardware shows."""

from __future__ import annotations

import ipaddress
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Union

# A file's text, or the target of a link.
Tree = dict[str, Union[str, Path]]

_STATES = {"DOWN": 1, "INIT": 2, "ARMED": 3, "ACTIVE": 4}
_PHYSICAL_STATES = {"Polling": 2, "Disabled": 3, "LinkUp": 5, "LinkErrorRecovery": 6}
_HW_COUNTERS = ("local_ack_timeout_err", "rnr_nak_retry_err", "roce_slow_restart")
_NETDEV_COUNTERS = {"carrier_changes": "carrier_changes", "rx_crc_errors": "statistics/rx_crc_errors"}
_AGENT_GROUPS = {"kubelet": "kubepods.slice", "slurmd": "system.slice/slurmd.service"}
_DMI = {"bios": "bios_version", "product": "product_name", "serial": "product_serial", "uuid": "product_uuid"}


def tree_of(state: dict[str, Any]) -> Tree:
    now = state["now"]
    tree: Tree = {
        "proc/sys/kernel/random/boot_id": state["boot_id"],
        "proc/sys/kernel/hostname": state["name"],
        "proc/sys/kernel/osrelease": now["machine"]["kernel"],
        "proc/net/route": "\n".join(["Iface Destination Gateway Flags RefCnt Use Metric Mask", *_routes(now)]),
        "proc/mounts": "\n".join(_mount(path, mount) for path, mount in now["mounts"].items()),
        "etc/machine-id": now["machine"]["machine_id"],
        "proc/1/fd/0": Path("/dev/null"),
        **{f"sys/class/dmi/id/{file}": now["machine"][key] for key, file in _DMI.items()},
        **{f"sys/class/nvme/{name}/state": drive for name, drive in now["nvme"].items()},
        **{f"run/gpufleet/faults/{name}": text for name, text in now["reports"].items()},
    }
    if agent := now["machine"]["agent"]:
        tree[f"sys/fs/cgroup/{_AGENT_GROUPS[agent]}/cgroup.procs"] = ""
    if now["nvml"]["installed"]:
        folder, library = f"{now['nvml']['prefix']}/lib64", f"libnvidia-ml.so.{now['nvml']['library']}"
        tree.update({f"{folder}/{library}": "", f"{folder}/libnvidia-ml.so.1": Path(library)})
        tree[f"{folder}/libcuda.so.1"] = ""
    for gpu in now["gpus"]:
        if gpu["present"]:
            tree.update(_pci_device(gpu["pci"], "0x030200", gpu["driver"], gpu["lost"]))
    for index in range(now["nvswitches"]):
        tree.update(_pci_device(f"0000:{index + 5:02x}:00", "0x068000", "nvidia-nvswitch", lost=False))
    for index, port in enumerate(now["ports"]):
        if port["present"]:
            tree.update(_port(port, f"eth{index}"))
    for process in now["processes"]:
        tree.update(_process(process))
    return tree


def update(root: Path, old: Tree, new: Tree) -> None:
    """Touch only what changed, each file at once, since a probe may be reading."""
    for name in old.keys() - new.keys():
        (root / name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in (root / name).parents:
                folder.rmdir()
    for name, content in new.items():
        if old.get(name) != content:
            path = root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            draft = root.parent / "draft"
            if isinstance(content, Path):
                draft.symlink_to(content)
            else:
                draft.write_bytes(f"{content}\n".encode(errors="surrogateescape"))
            draft.replace(path)


def _mount(path: str, mount: dict[str, Any]) -> str:
    fields = (mount["source"], path, mount["kind"], "ro" if mount["read_only"] else "rw", "0", "0")
    return " ".join(field.replace(" ", r"\040") for field in fields)


def _routes(now: dict[str, Any]) -> list[str]:
    routes = []
    for index, port in enumerate(now["ports"]):
        if port["layer"] == "Ethernet" and "." in port["subnet"]:
            network = ipaddress.ip_network(port["subnet"])
            address, mask = (int.from_bytes(ip.packed, sys.byteorder) for ip in (network[0], network.netmask))
            routes.append(f"eth{index}\t{address:08X}\t00000000\t0001\t0\t0\t0\t{mask:08X}")
    return routes


def _pci_device(address: str, kind: str, driver: str, lost: bool) -> Tree:
    device = f"sys/bus/pci/devices/{address}.0"
    return {
        f"{device}/vendor": "0x10de",
        f"{device}/class": kind,
        f"{device}/config": "\udcff\udcff" if lost else "\udcde\x10",
        **({f"{device}/driver": Path("../../drivers", driver)} if driver else {}),
    }


def _port(port: dict[str, Any], netdev: str) -> Tree:
    name, number = port["name"].split("/")
    adapter = f"sys/class/infiniband/{name}"
    folder = f"{adapter}/ports/{number}"
    tree: Tree = {
        f"{adapter}/node_guid": port["guid"],
        f"{adapter}/fw_ver": port["firmware"],
        f"{folder}/state": f"{_STATES[port['state']]}: {port['state']}",
        f"{folder}/phys_state": f"{_PHYSICAL_STATES[port['physical']]}: {port['physical']}",
        f"{folder}/rate": f"{port['rate']:g} Gb/sec (4X NDR)",
        f"{folder}/link_layer": port["layer"],
    }
    tree[f"{adapter}/device/uevent"] = f"DRIVER=mlx5_core\nPCI_SLOT_NAME={port['pci']}"
    tree[f"{adapter}/device/vpd"] = f"\udc82ConnectX-7\udc90{port['vpd']}"
    if port["virtual"]:
        tree[f"{adapter}/device/physfn"] = Path("..")
    if port["layer"] == "Ethernet":
        tree[f"{folder}/gid_attrs/ndevs/0"] = netdev
    else:
        tree[f"{folder}/gids/0"] = ipaddress.ip_network(port["subnet"])[0].exploded[:20] + port["guid"]
    for counter, value in {"link_downed": 0, "symbol_error": 0, **port["counters"]}.items():
        if counter in _NETDEV_COUNTERS:
            tree[f"sys/class/net/{netdev}/{_NETDEV_COUNTERS[counter]}"] = str(value)
        else:
            tree[f"{folder}/{'hw_' if counter in _HW_COUNTERS else ''}counters/{counter}"] = str(value)
    return tree


def _process(process: dict[str, Any]) -> Tree:
    folder, name = f"proc/{process['pid']}", process["name"][:15]
    devices = ["/dev/nvidiactl", *(f"/dev/nvidia{minor}" for minor in process["gpus"])]
    return {
        f"{folder}/comm": name,
        f"{folder}/stat": f"{process['pid']} ({name}) S {'0 ' * 18}{process['started']} 0 0",
        f"{folder}/status": f"Name:\t{name}\nUid:" + f"\t{process['uid']}" * 4,
        f"{folder}/cgroup": f"0::{process['cgroup']}",
        **{f"{folder}/fd/{number}": Path(device) for number, device in enumerate(devices, start=3)},
    }
