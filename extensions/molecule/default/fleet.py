"""Builds two stand-in hosts in the folder that is named. One has logged Xid 79."""

import sys
from pathlib import Path

from gpufleet.standin.fleet import local_variables, write_inventory
from gpufleet.standin.host import StandinHost
from gpufleet.standin.scheduler import StandinScheduler

folder = Path(sys.argv[1])
hosts = {name: StandinHost.create(folder / name) for name in ("faulty", "sound")}
hosts["faulty"].xid(79)
policy = {
    "gpufleet_mode": "automatic",
    "gpufleet_consent": {"xid_79": ["reboot", "restore"]},
    "gpufleet_observation": "0s",
    "gpufleet_scheduler": "command",
    "gpufleet_scheduler_command": StandinScheduler.create(folder / "scheduler", list(hosts)).command,
    "gpufleet_store": str(folder / "store.db"),
}
write_inventory(folder / "inventory.json", {name: local_variables(host) for name, host in hosts.items()}, policy)
