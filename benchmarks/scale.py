"""The controller's CPU and memory for one pass over 10,000 healthy hosts, against ten times that for 1,000.

The real playbook, forks, module packing and store all run. A connection plugin replays evidence in place of hosts.
A ratio of 1 is linear growth.
"""

import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection, Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passes import Pass
from gpufleet.standin.facts import healthy_facts
from tests.site import Site

HOSTS = int(os.environ.get("BENCHMARK_HOSTS", "10000"))
RACK = 16


def run() -> dict[str, Any]:
    (baseline, small_memory), (ours, memory) = _measure(HOSTS // 10), _measure(HOSTS)
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "controller CPU ms per host",
        "hosts": HOSTS,
        "largest_process_mb": memory,
        "baseline_process_mb": small_memory,
    }


def _measure(count: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        site = replayed_site(Path(folder), count)
        started = time.time()
        sweep = ("ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep")
        _, status, usage = os.wait4(site.start(*sweep, stdout=subprocess.DEVNULL, stderr=None).pid, 0)
        swept = [record for record in site.store.hosts(site.hosts).values() if record.swept_at > started]
        if status or len(swept) != count or any(record.faults or record.unknown for record in swept):
            raise RuntimeError(f"The sweep did not find {count} healthy hosts.")
    return 1000 * (usage.ru_utime + usage.ru_stime) / count, usage.ru_maxrss / 1024


def replayed_site(folder: Path, count: int) -> Site:
    hosts = {f"node-{number}": {"gpufleet_rack": f"rack-{number // RACK}"} for number in range(count)}
    connection = {"ansible_connection": "replay", "ansible_python_interpreter": "/usr/bin/python3"}
    site = Site(folder, hosts, connection, scheduler="none")
    site.env["ANSIBLE_CONNECTION_PLUGINS"] = str(Path(__file__).with_name("connection_plugins"))
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        pool.submit(_remember, site).result()
    return site


def _remember(site: Site) -> None:
    """Fill the store, as it is for every pass but the first."""
    policies = {name: read_policy(site.variables | own) for name, own in site.hosts.items()}
    facts = {name: healthy_facts(name, gpus=8, ports=8) for name in site.hosts}
    Pass(policies).decide({name: Evidence(Collection(time.time(), facts[name])) for name in site.hosts})
