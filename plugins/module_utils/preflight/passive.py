"""What can be told without touching a GPU. The controller decided at installation which findings are misses."""

from __future__ import annotations

from collections.abc import Iterator

from ..probes.files import Facts, answered
from .state import Miss

_PASSED_THROUGH = "vfio-pci"
_LOSS = ("gpu_missing", "gpu_off_bus")


def event_key(event: Facts) -> str:
    return " ".join(str(event[part]) for part in ("kind", "code", "level") if event[part])


def gpus_on_bus(bus: Facts) -> list[str]:
    return [address for address, driver in bus["gpus"].items() if driver != _PASSED_THROUGH]


def ports_up(rdma: Facts) -> list[str]:
    return [port["name"] for port in rdma["ports"] if port["state"] == "ACTIVE" and not port["virtual"]]


def bus_misses(bus: Facts, settings: Facts) -> Iterator[Miss]:
    present = [address for address in gpus_on_bus(bus) if address not in bus["silent"]]
    if len(present) < settings["gpus"]:
        yield Miss(f"Only {len(present)} of {settings['gpus']} GPUs answer on the PCIe bus.", _LOSS)


def gpu_misses(probe: Facts, settings: Facts, all_visible: bool) -> Iterator[Miss]:
    if fault := "nvml_hang" if probe["status"] == "hung" else settings["driver_errors"].get(probe.get("error")):
        yield Miss(f"The GPUs cannot be used: {probe['detail']}.", [fault])
    if not answered(probe):
        return
    gpus = [gpu for gpu in probe["gpus"] if gpu["pci"] and "gpu_is_lost" not in gpu["errors"].values()]
    if len(gpus) < (expected := max(settings["gpus"] if all_visible else 0, len(probe["gpus"]))):
        yield Miss(f"The driver has only {len(gpus)} of {expected} GPUs.", _LOSS)
    for gpu in gpus:
        for state in dict.fromkeys([*gpu["flags"], *gpu["errors"].values(), f"recovery {gpu['recovery']}"]):
            if state in settings["gpu_states"]:
                fault, what = settings["gpu_states"][state]
                yield Miss(f"GPU {gpu['pci']} {what}.", [fault])


def port_misses(rdma: Facts, settings: Facts) -> Iterator[Miss]:
    wanted, ports = settings["rdma_ports"], {port["name"]: port for port in rdma["ports"]}
    if isinstance(wanted, int):
        count, wanted = wanted, ports_up(rdma) if wanted else []
        if len(wanted) < count:
            yield Miss(f"Only {len(wanted)} of {count} RDMA ports are up.", ["rdma_link_down"])
    for name in wanted:
        if name not in ports or ports[name]["state"] != "ACTIVE":
            state = ports[name]["state"] if name in ports else "gone"
            fault = "rdma_no_subnet_manager" if state in ("INIT", "ARMED") else "rdma_link_down"
            yield Miss(f"The RDMA port {name} is {state}.", [fault])
        elif ports[name]["rate"] < settings["rdma_rate"]:
            yield Miss(f"{name} runs at {ports[name]['rate']:g} of {settings['rdma_rate']:g} Gb/s.", ["rdma_link_slow"])


def log_misses(log: Facts, settings: Facts) -> Iterator[Miss]:
    for event in log["events"]:
        if fault := settings["fatal_events"].get(event_key(event)):
            names = [fault, f"xid_{event['code']}"] if event["kind"] == "xid" else [fault]
            yield Miss(f"The kernel logged: {event['line']}", names, event["marks"][-1])
