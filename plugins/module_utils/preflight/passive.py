"""What can be told without touching a GPU. The controller decided at installation which findings are misses."""

from __future__ import annotations

from collections.abc import Iterator

from ..probes.files import Facts

_PASSED_THROUGH = "vfio-pci"


def event_key(event: Facts) -> str:
    return " ".join(str(event[part]) for part in ("kind", "code", "level") if event[part])


def gpus_on_bus(bus: Facts) -> list[str]:
    return [address for address, driver in bus["gpus"].items() if driver != _PASSED_THROUGH]


def ports_up(rdma: Facts) -> list[str]:
    return [port["name"] for port in rdma["ports"] if port["state"] == "ACTIVE" and not port["virtual"]]


def bus_misses(bus: Facts, settings: Facts) -> Iterator[str]:
    present = [address for address in gpus_on_bus(bus) if address not in bus["silent"]]
    if len(present) < settings["gpus"]:
        yield f"Only {len(present)} of {settings['gpus']} GPUs answer on the PCIe bus."


def gpu_misses(probe: Facts, settings: Facts, expected: int) -> Iterator[str]:
    if probe["status"] == "hung" or probe.get("error") in settings["driver_errors"]:
        yield f"The GPUs cannot be used: {probe['detail']}."
    if probe["status"] not in ("ok", "absent") or "error" in probe:
        return
    gpus = [gpu for gpu in probe["gpus"] if gpu["pci"] and "gpu_is_lost" not in gpu["errors"].values()]
    if len(gpus) < (expected := max(expected, len(probe["gpus"]))):
        yield f"The driver has only {len(gpus)} of {expected} GPUs."
    for gpu in gpus:
        for state in dict.fromkeys([*gpu["flags"], *gpu["errors"].values(), f"recovery {gpu['recovery']}"]):
            if state in settings["gpu_states"]:
                yield f"GPU {gpu['pci']} {settings['gpu_states'][state]}."


def port_misses(rdma: Facts, settings: Facts) -> Iterator[str]:
    wanted, ports = settings["rdma_ports"], {port["name"]: port for port in rdma["ports"]}
    if isinstance(wanted, int):
        count, wanted = wanted, ports_up(rdma) if wanted else []
        if len(wanted) < count:
            yield f"Only {len(wanted)} of {count} RDMA ports are up."
    for name in wanted:
        if name not in ports or ports[name]["state"] != "ACTIVE":
            yield f"The RDMA port {name} is {ports[name]['state'] if name in ports else 'gone'}."
        elif ports[name]["rate"] < settings["rdma_rate"]:
            yield f"{name} runs at {ports[name]['rate']:g} of {settings['rdma_rate']:g} Gb/s."


def log_misses(log: Facts, settings: Facts) -> Iterator[str]:
    fatal = (event for event in log["events"] if event_key(event) in settings["fatal_events"])
    return (f"The kernel logged: {event['line']}" for event in fatal)
