"""What the stories about evacuation and repair share."""

import os
import shlex
import threading
from contextlib import contextmanager

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import give_order
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.standin.fleet import local_variables, share_folder
from gpufleet.standin.host import StandinHost
from gpufleet.standin.scheduler import StandinScheduler
from tests.site import ROOT, Site

TRAINING = ROOT / "examples/checkpointing"
# One story has several cases, each on a host of its own, and they must not hold each other up.
NO_FLEET_LIMITS = {"max_quarantined": "100%", "max_repairs": "100%", "breaker_hosts": 99, "shared_hosts": 99}


def fleet(folder, names, variables, gpus=2, **policy):
    """Local stand-in hosts in `.hardware`, which share the folder `.checkpoints`."""
    hardware = {name: StandinHost.create(folder / name, gpus=gpus) for name in names}
    shared = share_folder(folder / "checkpoints", hardware.values())
    hosts = {name: local_variables(host) for name, host in hardware.items()}
    variables = {"ansible_pipelining": True, **variables}
    site = Site(folder, hosts, variables, **{"mode": "approve", "checkpoint_dirs": shared, **NO_FLEET_LIMITS, **policy})
    site.hardware, site.checkpoints = hardware, folder / "checkpoints"
    return site


def standin_fleet(folder, hosts=1, **policy):
    names = [f"node-{number}" for number in range(1, hosts + 1)]
    scheduler = StandinScheduler.create(folder / "scheduler", dict.fromkeys(names, 2))
    site = fleet(folder, names, {}, scheduler="command", scheduler_command=scheduler.command, **policy)
    site.scheduler, site.host = scheduler, site.hardware["node-1"]
    return site


def break_gpus(site, *names):
    for name in names:
        site.hardware[name].xid(79)


def approve(site, host, action, who="ada", force=False):
    store = Store(site.variables["gpufleet_store"])
    give_order(store, Person(who), lambda orders: orders.answer(host, action, True, force=force))


def story(site, host):
    return "\n".join(event.summary for event in site.store.events(host))


def interrupts(site, host):
    return [event for event in site.store.events(host, ["action"]) if event.data["action"] == "interrupt"]


@contextmanager
def just_before_its_repair(host, happen):
    """Saving the logs is the last step between the idle check and the gate, so `happen` runs in the middle of it."""
    os.mkfifo(begun := host.folder / "begun")
    os.mkfifo(go_on := host.folder / "go_on")
    host.add_command("nvidia-bug-report.sh", f": >{shlex.quote(str(begun))}; read _ <{shlex.quote(str(go_on))}")
    happened = []

    def wait_and_act():
        begun.read_text()
        try:
            happened.append(happen())
        finally:
            host.add_command("nvidia-bug-report.sh", "exit 0")
            go_on.write_text("\n")

    threading.Thread(target=wait_and_act, daemon=True).start()
    yield
    assert happened, "its logs were never saved"
