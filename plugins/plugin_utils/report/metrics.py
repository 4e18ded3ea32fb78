"""The store as Prometheus metrics. No label names a host, so the number of series does not grow with the fleet."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric

from ..core.actions import Action
from ..core.capacity import measure
from ..core.faults.model import Severity
from ..core.fleet import members
from ..core.records import FleetRecord, HostRecord
from ..core.scorecard import Scorecard, scorecard
from ..core.states import State
from ..core.values import DAY, HOUR
from ..store.store import Store
from .history import last_sweep, present_hosts, read_events

# Sites name their own pools and faults. Past this many, the rarest share one label value.
MOST_VALUES = 50
OTHERS = "(others)"
_LONGEST_VALUE = 100


@dataclass
class _Scrape:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def render(store: Store) -> bytes:
    """In the text format. A store that cannot be read is an error, and never a fleet of zeros."""
    records, now = store.records(), time.time()
    hosts, swept_at = present_hosts(records), last_sweep(records)
    card = scorecard(read_events(store, hosts, now - DAY), now, records.fleet.gpu_hour_cost, now - DAY)
    families = [
        _gauge("last_sweep_timestamp_seconds", "When a sweep last collected from any host, or 0.", swept_at),
        *_hosts(hosts, swept_at),
        *_pools(hosts, swept_at),
        *_waits(hosts),
        *_stops(records.fleet),
        *_last_day(card),
    ]
    return generate_latest(_Scrape(families))


def _hosts(hosts: Sequence[HostRecord], swept_at: float) -> Iterator[Metric]:
    hosts = [host for host in hosts if host.state is not State.RETIRED]
    missed = sum(host.swept_at < swept_at - HOUR for host in hosts)
    yield _gauge("hosts_missed", "Hosts last swept more than an hour before the latest sweep.", missed)
    probes = (probe for host in hosts for probe in {name.partition(":")[0] for name in host.unknown})
    yield _tally("hosts_unchecked", "Hosts on which a probe could not tell.", "probe", probes)
    faults = (
        name for host in hosts for name in {f.name for f in host.faults.values() if f.severity is not Severity.INFO}
    )
    yield _tally("hosts_faulty", "Hosts that have a fault of this class.", "fault", faults)
    holds = (code for host in hosts for code in {hold.code for hold in host.holds})
    yield _tally("hosts_held", "Hosts that go no further, by the reason.", "reason", holds)


def _pools(hosts: Sequence[HostRecord], swept_at: float) -> Iterator[Metric]:
    pools, label = defaultdict(list), _bounded(host.pool for host in hosts)
    for host in hosts:
        pools[label(host.pool)].append(host)
    states = Counter((pool, host.state) for pool, alike in pools.items() for host in alike)
    counts = {(pool, state): states[pool, state] for pool in pools for state in State}
    yield _gauges("hosts", "Hosts in each state.", ["pool", "state"], counts)
    counted = {(pool,): members(alike, swept_at) for pool, alike in pools.items()}
    capacities = {pool: measure(alike) for pool, alike in counted.items()}
    for name, figure, meaning in (
        ("gpus", "total_gpus", "Physical GPUs, without those of retired hosts."),
        ("gpus_healthy", "healthy_gpus", "GPUs of hosts that are in service and open to work."),
        ("gpus_reserved", "demand_gpus", "GPUs that the scheduler has given to work."),
    ):
        yield _gauges(name, meaning, ["pool"], {pool: getattr(each, figure) for pool, each in capacities.items()})
    active = {pool: sum(host.active_gpus for host in alike) for pool, alike in counted.items()}
    yield _gauges("gpus_active", "GPUs that a process holds.", ["pool"], active)


def _waits(hosts: Sequence[HostRecord]) -> Iterator[Metric]:
    requests = [(request.action, request.opened_at) for host in hosts for request in host.open_requests]
    waiting = Counter(action for action, _ in requests)
    yield _gauges("requests", "Requests that wait for an answer.", ["action"], {(a,): waiting[a] for a in Action})
    yield _oldest("request", "When the oldest open request was made.", "action", requests)
    entered = ((host.state, host.since) for host in hosts if host.state is not State.ELIGIBLE)
    yield _oldest("host", "When the host that has been longest in this state entered it.", "state", entered)


def _stops(fleet: FleetRecord) -> Iterator[Metric]:
    yield _gauge("breaker_open", "1 while the circuit breaker stops unattended repairs.", bool(fleet.breaker))
    yield _gauge("paused", "1 while a person has paused the fleet.", bool(fleet.pause))
    yield _gauge("quarantine_cap_reached", "1 while the cap keeps faulty hosts in service.", fleet.over_cap)
    yield _gauge("shared_incidents", "Dependencies that are blamed for a fault on several hosts.", len(fleet.shared))
    yield _gauge("open_reviews", "Emergencies that nobody has reviewed.", len(fleet.reviews))


def _last_day(card: Scorecard) -> Iterator[Metric]:
    for name, figure in card.items():
        meaning = f"The scorecard's {name} over the last 24 hours"
        if name.endswith("_gpu_hours"):
            yield _gauge(f"day_{name.removesuffix('hours')}seconds", f"{meaning}, in GPU-seconds.", figure * HOUR)
        elif name == "repairs":
            yield _gauges("day_repairs", f"{meaning}.", ["action"], {(repair,): n for repair, n in figure.items()})
        elif not name.startswith("seconds_"):
            yield _gauge(f"day_{name}", f"{meaning}.", figure)
    times = {
        (name.removeprefix("seconds_"), statistic): spread[statistic]
        for name, spread in card.items()
        if name.startswith("seconds_") and spread["count"]
        for statistic in ("median", "max")
    }
    yield _gauges("day_phase_seconds", "How long each phase took in the last 24 hours.", ["phase", "statistic"], times)


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"gpufleet_{name}", meaning, value)


def _gauges(name: str, meaning: str, labels: list[str], values: Mapping[Any, float]) -> Metric:
    family = GaugeMetricFamily(f"gpufleet_{name}", meaning, labels=labels)
    for key, value in sorted(values.items()):
        family.add_metric([*map(str, key)], value)
    return family


def _tally(name: str, meaning: str, label: str, values: Iterable[str]) -> Metric:
    bounded = _bounded(values := list(values))
    return _gauges(name, meaning, [label], Counter((bounded(value),) for value in values))


def _oldest(what: str, meaning: str, label: str, times: Iterable[tuple[str, float]]) -> Metric:
    oldest = {(value,): at for value, at in sorted(times, reverse=True)}
    return _gauges(f"oldest_{what}_timestamp_seconds", meaning, [label], oldest)


def _bounded(values: Iterable[str]) -> Callable[[str], str]:
    common = dict(Counter(sorted(values)).most_common(MOST_VALUES))
    return lambda value: value[:_LONGEST_VALUE] if value in common else OTHERS
