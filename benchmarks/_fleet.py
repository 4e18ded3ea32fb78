"""A fleet of any size with a year of history, whose hosts are a connection plugin that replays healthy evidence."""

import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection, Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passes import Pass
from benchmarks._history import write_past
from gpufleet.standin.facts import healthy_facts
from tests.site import Site

HOSTS = int(os.environ.get("BENCHMARK_HOSTS", "10000"))
RACK = 16


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    largest_process_mb: float


def replayed_site(folder: Path, count: int) -> Site:
    hosts = {f"node-{index + 1}": {"gpufleet_rack": f"rack-{index // RACK + 1}"} for index in range(count)}
    connection = {"ansible_connection": "replay", "ansible_python_interpreter": "/usr/bin/python3"}
    site = Site(folder, hosts, connection, scheduler="none")
    site.env["ANSIBLE_CONNECTION_PLUGINS"] = str(Path(__file__).with_name("connection_plugins"))
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_remember, site).result()
    return site


def _remember(site: Site) -> None:
    write_past(site.variables["gpufleet_store"], len(site.hosts))
    policies = {name: read_policy(site.variables | own) for name, own in site.hosts.items()}
    facts = {name: healthy_facts(name, gpus=8, ports=8) for name in site.hosts}
    Pass(policies).decide({name: Evidence(Collection(time.time(), facts[name])) for name in site.hosts})


def cost(site: Site, *argv: object, status: int = 0) -> Cost:
    with (site.folder / "output").open("w+") as output:
        started = time.perf_counter()
        _, ended, usage = os.wait4(site.start(*argv, stdout=output, stderr=subprocess.STDOUT).pid, 0)
        seconds = time.perf_counter() - started
        if os.waitstatus_to_exitcode(ended) != status:
            output.seek(0)
            raise RuntimeError(f"{argv} failed: {output.read()[-2000:]}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
