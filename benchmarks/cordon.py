"""Cordoning 1,000 nodes on a real API server through the role, against `kubectl cordon` eight at a time.

It needs the lab (docs/lab.md).
"""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders, Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passes import Pass
from tests.lab.kubernetes import NODES, Cluster
from tests.lab.processes import lab_folder
from tests.site import Site

FLEET = 1000
AT_A_TIME = 8
ROUNDS = 3
_ROLE = {"ansible.builtin.import_role": {"name": "gpufleet.repair.cordon"}, "run_once": True}


def run(nodes: int = FLEET) -> dict[str, Any]:
    """Ours is the median of three runs, each a whole `ansible-playbook` process. The baseline runs once."""
    names = [f"node-{number}" for number in range(nodes)]
    with lab_folder("cordon") as folder, Cluster(folder) as cluster:
        cluster.start()
        cluster.add_nodes(*names)
        rounds = sorted(_through_the_role(cluster, names, folder / f"site-{number}") for number in range(ROUNDS))
        baseline = _timed(cluster, names, lambda: _each(names, lambda name: cluster.kubectl("cordon", name)))
    ours = rounds[ROUNDS // 2]
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s", "nodes": nodes}


def _through_the_role(cluster: Cluster, names: Sequence[str], folder: Path) -> float:
    folder.mkdir()
    site = Site(folder, {name: {} for name in names}, cluster.variables, mode="approve")

    def quarantine_all(records: Records, now: float) -> Plan:
        orders = Orders(records, now, Person("benchmark"))
        for name in names:
            orders.edit(name)
            orders.quarantine(name, "benchmark")
        return orders.plan

    planning = Pass(dict.fromkeys(names, read_policy(site.variables)))
    planning.store.change(quarantine_all)
    planning.decide({name: Evidence() for name in names})
    return _timed(cluster, names, lambda: site.play(tasks=[_ROLE]))


def _timed(cluster: Cluster, names: Sequence[str], cordon: Callable[[], object]) -> float:
    started = time.perf_counter()
    cordon()
    seconds = time.perf_counter() - started
    if not all(node["spec"].get("unschedulable") for node in cluster.items(NODES)):
        raise RuntimeError("some nodes were left open")
    as_new = {"metadata": {"annotations": None}, "spec": {"unschedulable": None, "taints": None}}
    _each(names, lambda name: cluster.send("PATCH", f"{NODES}/{name}", as_new))
    return seconds


def _each(names: Sequence[str], act: Callable[[str], object]) -> None:
    with ThreadPoolExecutor(AT_A_TIME) as threads:
        list(threads.map(act, names))
