"""Each command and playbook in a fleet of 10,000 hosts with a year of history, against the same in a fleet of 10.

One stand-in host goes through an incident, so that each order has something to act on. `scale` times the whole fleet.
"""

import shlex
import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks._fleet import HOSTS, Cost, cost, replayed_site
from gpufleet.cli import BAD_INPUT, NOT_FIT, REFUSED
from gpufleet.standin.facts import healthy_gpu
from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from tests.operations.watching import Watch, syslog_line
from tests.site import Site

FEW = 10


def run() -> dict[str, Any]:
    small, large = _day(FEW), _day(HOSTS)
    ours, baseline = (geometric_mean(spent.seconds for spent in day.values()) for day in (large, small))
    each = {
        name: {"baseline_seconds": small[name].seconds, **asdict(spent)}
        for name, spent in sorted(large.items(), key=lambda item: -item[1].seconds)
    }
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours, "unit": "s, geometric mean", **each} | {
        "watch": {"baseline": _watch(FEW), **_watch(HOSTS)}
    }


def _watch(count: int) -> dict[str, float]:
    """Its first sweep of the whole fleet goes on meanwhile."""
    with tempfile.TemporaryDirectory() as folder:
        site, host = replayed_site(Path(folder), count), StandinHost.create(Path(folder) / "new-1")
        site.hosts["new-1"] = local_variables(host)
        site.set(mode="approve")
        started = time.perf_counter()
        with Watch(site) as watch:
            watch.wait_until(lambda: watch.metric("gpufleet_watch_ready"), "a standby")
            host.xid(79)
            hinted = time.perf_counter()
            watch.udp(syslog_line("new-1"))
            watch.wait_until(lambda: watch.events("action"), "the quarantine")
            return {"seconds_to_ready": hinted - started, "seconds_to_quarantine": time.perf_counter() - hinted}


def _day(count: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        site = replayed_site(Path(folder), count)
        hardware = {name: StandinHost.create(Path(folder) / name) for name in ("new-1", "new-2")}
        site.hosts.update({name: local_variables(host) for name, host in hardware.items()})
        site.set(mode="approve")
        site.env["GPUFLEET_STORE"] = site.variables["gpufleet_store"]
        return {name: _run(site, line, status) for name, line, status in _lines(hardware["new-1"])}


def _run(site: Site, line: str, status: int) -> Cost:
    playbook, _, arguments = line.rpartition(".yml")
    program = f"ansible-playbook gpufleet.repair.{playbook}" if playbook else "gpufleet"
    return cost(site, *shlex.split(f"{program} {arguments}"), status=status)


def _lines(host: StandinHost) -> Iterator[tuple[str, str, int]]:
    """The name, the command line and its exit status."""

    def each(*lines: str, status: int = 0) -> Iterator[tuple[str, str, int]]:
        return ((line.split(" -i inventory")[0].split(" -m ")[0], line, status) for line in lines)

    fleet, one = "-i inventory.json", "-i inventory.json -l new-1"
    yield from each("--help", "status", "map", "map --json", "explain node-1 --all", "prune --older-than 30d --check")
    yield "status -i", f"status {fleet}", 0
    yield from each("report", "report --html r.html", "report --csv r.csv", "report --metrics r.prom")
    yield from each("report --since all", f"report.yml {fleet}")
    yield from each(f"sweep {one}", f"sweep.yml {one}", f"doctor {one}", f"doctor.yml {one}")
    yield from each(f"preflight {one}", f"preflight.yml {one}")
    yield from each(f"fabric {one},new-2", status=NOT_FIT)
    yield from each(f"fabric.yml {one},new-2")
    yield from each("pause -m why", "resume", f"order.yml {fleet} -e order_name=pause -e order_reason=why", "resume")
    yield from each("reset-breaker -m why", status=REFUSED)
    yield from each("dismiss rack:rack-1 -m why", status=BAD_INPUT)
    host.xid(79)
    yield "sweep, to a request", f"sweep {one}", 0
    yield from each("deny new-1", "approve new-1 reboot")
    yield "sweep, with a repair", f"sweep {one}", 0
    yield from each(f"approve.yml {fleet} -e approval_host=new-1")
    yield "sweep, with a restoration", f"sweep {one}", 0
    host.xid(79)
    yield "sweep, to a request", f"sweep {one}", 0
    yield from each("emergency new-1 --accept-loss none", "close-review new-1 -m why", "release new-1 -m why")
    yield from each("silence new-1 xid_79 --until 1d -m why", "quarantine new-1 -m why", "serviced new-1")
    yield "explain SERIAL", f"explain {healthy_gpu('new-1', 0)['serial']}", 0
    yield from each("forget node-2 -m why")
    yield from each(f"retire new-1 {fleet} -m why", f"retire.yml {fleet} -e retire_host=new-1 -e retire_reason=why")
    burn = f"{fleet} -l new-2 -e gpufleet_burn_in=1s"
    yield from each(f"burn-in rack {burn}", f"burn_in.yml {burn} -e burn_in_batch=rack", "prune --older-than 30d")
