"""One pass over 10,000 hosts of 8 GPUs, from evidence on disk to a stored plan, in CPU seconds.

The baseline is the same pass with a transaction for each host, as a playbook that decides host by host would make.
It is timed on a sample of the hosts and scaled up. $GPUFLEET_TRACE names a fault trace to replay as well.
"""

import os
import random
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins.plugin_utils.bulk import in_bulk
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection, Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.passes import Pass
from ansible_collections.gpufleet.repair.plugins.plugin_utils.spool import Spool
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from benchmarks._history import build
from gpufleet.simulation.engine import Simulation
from gpufleet.simulation.scenario import Scenario, read_mapping
from gpufleet.simulation.trace import replay
from gpufleet.standin.facts import healthy_facts

HOSTS, FAULTY_ONE_IN, SAMPLE = 10_000, 100, 5
POLICIES = Path(__file__).parents[1] / "policies"


def run() -> dict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _apart(_collect, folder)
        small, _ = _steady_pass(folder, "small.db", HOSTS // 10)
        ours, megabytes = _steady_pass(folder, "large.db", HOSTS)
        baseline = _apart(_pass, folder, "large.db", SAMPLE, True)[0] * HOSTS / SAMPLE
        _apart(_add_history, folder)
        with_history, _ = _apart(_pass, folder, "large.db", HOSTS)
    figures = {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "CPU seconds",
        "peak_megabytes": megabytes,
        "for_1000_hosts": small,
        "with_a_year_of_history": with_history,
        "simulate_a_day": _simulate(_a_day()),
    }
    if trace := os.environ.get("GPUFLEET_TRACE"):
        figures["simulate_the_trace"] = _simulate(replay(Path(trace)))
    return figures


def _apart(function, *arguments):
    """In a process of its own, so that its peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def _names(hosts):
    return [f"node-{number}" for number in range(1, hosts + 1)]


def _collect(folder):
    spool = Spool(folder / "spool")
    for index, name in enumerate(_names(HOSTS)):
        facts = healthy_facts(name, gpus=8, ports=8)
        if index % FAULTY_ONE_IN == FAULTY_ONE_IN - 1:
            facts["probes"]["gpu"]["gpus"][0]["recovery"] = 1
        spool.put(name, Collection(time.time(), facts))


def _steady_pass(folder, store, hosts):
    """The first pass fills the store, and the second is what every later one is like."""
    _apart(_pass, folder, store, hosts)
    return _apart(_pass, folder, store, hosts)


@in_bulk()
def _pass(folder, store, hosts, host_by_host=False):
    """What the action plugin `plan` does, once the policies are read."""
    began, names = time.process_time(), _names(hosts)
    variables = {"gpufleet_mode": "approve", "gpufleet_store": str(folder / store)}
    this_pass = Pass({name: read_policy(variables) for name in names})
    for part in [[name] for name in names] if host_by_host else [names]:
        plan = this_pass.decide({host: Evidence(seen) for host, seen in Spool(folder / "spool").take(part).items()})
        assert len({hold.host for hold in plan.holds}) == len(part) // FAULTY_ONE_IN
    return time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _add_history(folder):
    """Only the events: the hosts stay as they were."""
    store = Store(str(folder / "large.db"))
    records = store.records(_names(HOSTS))
    build(folder / "large.db", HOSTS)
    store.change(lambda *_: Plan(records=records))


def _a_day():
    """1,000 hosts, of which one in ten fails under a job."""
    chance, events = random.Random(0), []
    for host in chance.sample(_names(1000), 100):
        at = {"at": f"{chance.randrange(1200)}m", "host": host}
        events += [at | {"workload": "batch", "for": f"{chance.randrange(240)}m"}, at | {"xid": 79}]
    return {"fleet": {"hosts": 1000, "demand_gpus": 7000}, "times": {"answer": "1h"}, "events": events}


def _simulate(scenario):
    began = time.process_time()
    Simulation(Scenario(**scenario, **read_mapping(POLICIES / "balanced.yml"))).run()
    return time.process_time() - began
