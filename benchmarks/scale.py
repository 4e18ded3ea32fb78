"""The controller's CPU and memory for one pass over 10,000 healthy hosts, against ten times that for 1,000.

The real playbook, forks, module packing and store all run. A connection plugin replays evidence in place of hosts.
A ratio of 1 is linear growth.
"""

import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks._fleet import HOSTS, Cost, cost, replayed_site


def run() -> dict[str, Any]:
    small, large = _sweep(HOSTS // 10), _sweep(HOSTS)
    ours, baseline = 1000 * large.cpu_seconds / HOSTS, 10_000 * small.cpu_seconds / HOSTS
    return {
        "ours": ours,
        "baseline": baseline,
        "ratio": baseline / ours,
        "unit": "controller CPU ms per host",
        "hosts": HOSTS,
        "seconds": large.seconds,
        "baseline_seconds": small.seconds,
        "largest_process_mb": large.largest_process_mb,
        "baseline_process_mb": small.largest_process_mb,
    }


def _sweep(count: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        site, started = replayed_site(Path(folder), count), time.time()
        spent = cost(site, "ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep")
        swept = [record for record in site.store.hosts(site.hosts).values() if record.swept_at > started]
        if len(swept) != count or any(record.faults or record.unknown for record in swept):
            raise RuntimeError(f"The sweep did not find {count} healthy hosts.")
    return spent
