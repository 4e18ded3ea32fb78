"""CPU for one healthy host, controller plus target, on real SSH hosts. It needs the lab (docs/lab.md).

The sweep is set against a playbook with one task for each check, and against `ansible -m ping`. All three use
pipelining, and each run logs in afresh, as it would after five minutes. Each figure includes a share of start-up.
"""

import os
import shutil
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks._cpu import adopt_orphans, cpu_seconds
from tests.lab.processes import run as run_program
from tests.lab.ssh import SshHost, ssh_lab
from tests.site import Site

HOSTS = int(os.environ.get("BENCHMARK_HOSTS", "50"))
ROUNDS = 2
CONVENTIONAL = Path(__file__).with_name("conventional.yml")


def run() -> dict[str, Any]:
    adopt_orphans()
    with ssh_lab() as start, tempfile.TemporaryDirectory() as folder:
        hosts = start(HOSTS, gpus=8, ports=8)
        site = _site(Path(folder), hosts)
        sweep = ("ansible-playbook", "gpufleet.repair.sweep")
        _cost(site, hosts, *sweep)  # The first creates the store.
        commands = (sweep, ("gpufleet", "sweep"), ("ansible", "all", "-m", "ping"))
        rounds = [[_cost(site, hosts, *command) for command in commands] for _ in range(ROUNDS)]
        _require_healthy(site)
        baseline = _cost(site, hosts, "ansible-playbook", str(CONVENTIONAL))
    ours, command, ping = map(statistics.mean, zip(*rounds, strict=True))
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "CPU ms per host",
        "hosts": HOSTS,
        "ours_by_command": command,
        "ping": ping,
        "times_ping": ours / ping,
    }


def _site(folder: Path, hosts: list[SshHost]) -> Site:
    for host in hosts:
        # In the baseline's favour, its nvidia-smi costs nothing, while the probe pays for a driver written in Python.
        host.hardware.add_command("nvidia-smi", "echo")
        for tool in ("cat", "df", "find", "grep"):
            (host.hardware.folder / "bin" / tool).symlink_to(str(shutil.which(tool)))
    return Site(folder, {host.name: host.variables for host in hosts}, {"ansible_pipelining": True}, scheduler="none")


def _cost(site: Site, hosts: list[SshHost], *command: str) -> float:
    before = cpu_seconds()
    process = site.start(*command, "-i", site.inventory)
    output = process.communicate()
    if process.returncode:
        raise RuntimeError("".join(output))
    for host in hosts:
        for master in filter(Path.is_socket, host.folder.iterdir()):
            run_program("ssh", "-F", "none", "-S", master, "-O", "exit", host.address)
    time.sleep(1)  # For sshd to wait for its children.
    return 1000 * (cpu_seconds() - before) / len(hosts)


def _require_healthy(site: Site) -> None:
    for name, record in site.store.hosts(site.hosts).items():
        if record.faults or record.unknown:
            raise RuntimeError(f"{name} was not found healthy: {record}")
