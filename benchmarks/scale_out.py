"""Hosts swept per second by two workers against one, as an AWX sliced job. It needs the lab, and two idle cores.

Each worker is pinned to a core of its own, and its stand-in hosts run there too. The time is from the first transmit
to the end of the last process, start-up included. PostgreSQL and the process stage are not pinned, so they have a
spare core beside one worker, and on a machine of two cores none beside two.
"""

import os
import statistics
import time
from typing import Any

from tests.awx.jobs import sliced_sweep
from tests.lab.postgres import Postgres
from tests.lab.processes import lab_folder
from tests.site import Site

HOSTS = int(os.environ.get("BENCHMARK_HOSTS", "80"))


def run() -> dict[str, Any]:
    cores = sorted(os.sched_getaffinity(0))[:2]
    if len(cores) < 2:
        raise SystemExit("This benchmark needs two cores.")
    with lab_folder("postgres") as data, lab_folder("fleet") as folder:
        server = Postgres(data)
        try:
            site = Site.standin(folder, HOSTS, store=server.new_database(), mode="approve")
            _hosts_per_second(site, cores)  # The first creates the store, and each host's baseline.
            # One worker goes between the two others, so that a machine that slows down favours neither.
            before, baseline, after = (_hosts_per_second(site, cores[:workers]) for workers in (2, 1, 2))
        finally:
            server.stop()
    ours = statistics.harmonic_mean([before, after])
    return {"ours": ours, "baseline": baseline, "ratio": ours / baseline, "unit": "hosts per second", "hosts": HOSTS}


def _hosts_per_second(site: Site, cores: list[int]) -> float:
    started = time.time()
    sliced_sweep(site, len(cores), cores)
    seconds = time.time() - started
    records = site.store.records().hosts.values()
    sound = sum(host.swept_at > started and host.state == "eligible" and not host.unknown for host in records)
    if sound != HOSTS:
        raise SystemExit(f"Only {sound} of {HOSTS} hosts were swept and found healthy.")
    return HOSTS / seconds
