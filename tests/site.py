"""A fleet as its operator uses it: an inventory, the real playbooks, and the real command."""

import json
import os
import subprocess
import sys
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.standin.fleet import local_variables, write_inventory
from gpufleet.standin.host import StandinHost
from gpufleet.standin.scheduler import StandinScheduler

BIN = Path(sys.executable).parent
ROOT = Path(__file__).parents[1]
NO_WAITS = {"observation": "0s", "settle": "0s", "cooldown": "0s", "burn_in": "0s", "test_runs": 1}
UNATTENDED = {"mode": "automatic", "consent": {"xid_79": ["reboot", "restore"]}}


def environment(folder):
    """Nothing of the developer's own settings, cluster or store is in reach."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("ANSIBLE_", "GPUFLEET_", "KUBE", "XDG_", "AWX_"))}
    (folder / "ansible.cfg").touch()
    return {
        **kept,
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder),
        "ANSIBLE_CONFIG": str(folder / "ansible.cfg"),
    }


class Site:
    """`hosts` maps names to their inventory variables. Policy names are given without `gpufleet_`."""

    def __init__(self, folder, hosts, variables=None, **policy):
        self.folder = folder
        self.hosts = hosts
        self.variables = {"gpufleet_store": str(folder / "store/store.db"), **(variables or {})}
        self.inventory = folder / "inventory.json"
        self.env = environment(folder)
        self.set(**{**NO_WAITS, **policy})

    @classmethod
    def standin(cls, folder, hosts=2, **policy):
        """Stand-in hosts node-1… in `.hardware`, under a stand-in `.scheduler`."""
        hardware = {f"node-{n}": StandinHost.create(folder / f"node-{n}") for n in range(1, hosts + 1)}
        scheduler = StandinScheduler.create(folder / "scheduler", list(hardware))
        variables = {name: local_variables(host) for name, host in hardware.items()}
        site = cls(folder, variables, **{"scheduler": "command", "scheduler_command": scheduler.command, **policy})
        site.hardware, site.scheduler, site.host = hardware, scheduler, hardware["node-1"]
        return site

    def set(self, host=None, **policy):
        target = self.hosts[host] if host else self.variables
        target.update({f"gpufleet_{name}": value for name, value in policy.items()})
        write_inventory(self.inventory, self.hosts, self.variables)

    def start(self, *argv, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*map(str, argv)], env=self.env, cwd=self.folder, **{**pipes, **options})

    def run(self, *argv, status=0):
        """`status` is the exit status to expect, or None for any."""
        process = self.start(*argv)
        out, err = process.communicate(timeout=300)
        assert "Traceback" not in out + err, out + err
        assert status in (None, process.returncode), f"exit status {process.returncode}\n{out}\n{err}"
        return subprocess.CompletedProcess(argv, process.returncode, out, err)

    def playbook(self, name, *arguments, status=0):
        name = name if isinstance(name, Path) else f"gpufleet.repair.{name}"
        return self.run("ansible-playbook", "-i", self.inventory, name, *arguments, status=status)

    def play(self, *arguments, status=0, **play):
        """Run a playbook of the user's own."""
        file = self.folder / "own.yml"
        file.write_text(json.dumps([{"hosts": "all", "gather_facts": False, **play}]))
        return self.playbook(file, *arguments, status=status)

    def sweep(self, *arguments, status=0):
        return self.playbook("sweep", *arguments, status=status)

    def gpufleet(self, command, *arguments, status=0):
        return self.run("gpufleet", command, "-i", self.inventory, *arguments, status=status)

    def json(self, command, *arguments):
        return json.loads(self.gpufleet(command, "--json", *arguments).stdout)

    @property
    def store(self):
        return Store(self.variables["gpufleet_store"], read_only=True)

    def record(self, host="node-1"):
        return self.store.hosts([host])[host]

    def state(self, host="node-1"):
        return self.record(host).state

    def holds(self, host="node-1"):
        return {hold.code: hold.reason for hold in self.record(host).holds}

    def requests(self, host="node-1"):
        return [request.action for request in self.record(host).open_requests]

    def actions(self, host="node-1"):
        return [event.data["action"] for event in self.store.events(host, ["action"])]
