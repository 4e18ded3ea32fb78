"""How a batch of hosts did in burn-in."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import median
from typing import Any

from ..core.burn_in import MOST_FAILURES
from ..core.expectations import is_speed
from ..core.records import Event, HostRecord
from ..core.states import State
from ..core.values import HOUR

Json = dict[str, Any]


def acceptance(batch: str, hosts: Iterable[HostRecord], events: Iterable[Event]) -> Json:
    attempts: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        if event.data.get("burn_in") == batch:
            attempts[event.host].append(event)
    rows = [_host(record, attempts[record.name]) for record in sorted(hosts, key=lambda record: record.name)]
    figures: dict[str, list[float]] = defaultdict(list)
    for row in rows:
        for metric, figure in row["slowest"].items():
            figures[f"{row['model']} {metric}"].append(figure)
    verdicts = Counter(row["verdict"] for row in rows)
    speeds = {name: {"least": min(each), "median": median(each), "most": max(each)} for name, each in figures.items()}
    lines = [
        f"Batch {batch}: {', '.join(f'{count} {verdict}' for verdict, count in verdicts.items()) or 'no hosts'}.",
        *(_line(row) for row in rows),
        *(f"{name}: {s['least']:g} to {s['most']:g}, median {s['median']:g}" for name, s in speeds.items()),
    ]
    summary = {"batch": batch, "finished": "running" not in verdicts, "verdicts": dict(verdicts)}
    return {**summary, "hosts": rows, "speeds": speeds, "lines": lines}


def _host(record: HostRecord, attempts: list[Event]) -> Json:
    failures = [attempt.summary for attempt in attempts if not attempt.data["passed"]]
    results = attempts[-1].data["results"] if attempts else []
    slowest: dict[str, float] = {}
    for metric, figure in (pair for result in results for pair in result["metrics"].items()):
        if is_speed(metric) and figure is not None:
            slowest[metric] = min(figure, slowest.get(metric, figure))
    return {
        "host": record.name,
        "model": record.model,
        "state": record.state,
        "verdict": _verdict(record, attempts),
        "attempts": len(attempts),
        "hours": sum(attempt.data["seconds"] for attempt in attempts) / HOUR,
        "failures": failures,
        "waits_for": [hold.reason for hold in record.holds],
        "slowest": slowest,
        "results": results,
    }


def _verdict(record: HostRecord, attempts: list[Event]) -> str:
    incident = record.incident if record.incident and record.incident.batch == record.batch else None
    passed = bool(attempts) and attempts[-1].data["passed"]
    if incident is None or record.state is State.RESTORED:
        return "accepted" if passed else "released without passing"
    if record.live_faults or record.state is State.RETIRED:
        return "failed"
    if not passed:
        return "not tested" if any(hold.code == "untested" for hold in record.holds) else "running"
    return "passed after two failures" if incident.failed_burn_ins >= MOST_FAILURES else "passed"


def _line(row: Json) -> str:
    tried = f"{row['attempts']} attempt{'' if row['attempts'] == 1 else 's'}, {row['hours']:.1f} h"
    return " ".join([f"{row['host']}: {row['verdict']} ({tried}).", *row["failures"], *row["waits_for"]])
