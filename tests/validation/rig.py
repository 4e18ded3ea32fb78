"""What the stories about validation share."""

import json

from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from gpufleet.standin.perftest import StandinFabric
from gpufleet.standin.scheduler import StandinScheduler
from tests.site import Site
from tests.stories.evacuation_rig import NO_FLEET_LIMITS

QUICK = {"test_options": {"ib_write_bw": {"seconds": 1}}, **NO_FLEET_LIMITS}
PIPELINED = {"ansible_pipelining": True}


def fleet(folder, switches, gpus=1, ports=1, variables=None, **policy):
    """A stand-in host on each of `switches`, with `.hardware`, `.fabric` and, without `variables`, `.scheduler`."""
    names = [f"node-{n}" for n in range(1, len(switches) + 1)]
    hardware = {
        name: StandinHost.create(folder / name, gpus, ports, switch)
        for name, switch in zip(names, switches, strict=True)
    }
    scheduler = None if variables else StandinScheduler.create(folder / "scheduler", dict.fromkeys(names, gpus))
    variables = variables or {"gpufleet_scheduler": "command", "gpufleet_scheduler_command": scheduler.command}
    variables = {**variables, **PIPELINED, "ansible_async_dir": str(folder / "async")}
    hosts = {name: local_variables(host) for name, host in hardware.items()}
    site = Site(folder, hosts, variables, **{"mode": "approve", **QUICK, **policy})
    site.hardware, site.scheduler = hardware, scheduler
    site.fabric = StandinFabric.create(folder / "fabric", hardware.values())
    return site


def answer(site, command, *arguments, status=0):
    return json.loads(site.gpufleet(command, "--json", *arguments, status=status).stdout)


def why_out(site, host):
    record = site.record(host)
    return " ".join([*(fault.summary for fault in record.faults.values()), *(hold.reason for hold in record.holds)])


def results(site, host):
    """Of its last tests."""
    return site.store.events(host, ["tests"])[-1].data["results"]
