"""Where a host stands, and what comes next for it."""

import shlex
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from ..core.faults.model import Severity
from ..core.incident import Request
from ..core.records import FleetRecord, HostRecord
from ..core.states import State
from ..core.steps import Task

Json = dict[str, Any]


def clock(at: float) -> str:
    return f"{datetime.fromtimestamp(at).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def needs_attention(record: HostRecord) -> bool:
    return record.state is not State.ELIGIBLE or bool(record.unknown)


def outlook(record: HostRecord) -> Json:
    faults = [fault for fault in record.faults.values() if fault.severity is not Severity.INFO]
    return {
        "host": record.name,
        "state": record.state,
        "since": record.since,
        "swept_at": record.swept_at,
        "left_at": record.left_at,
        "faults": [
            {"fault": f.name, "label": f.label, "severity": f.severity, "summary": f.summary, "count": f.count}
            for f in faults
        ],
        "unknown": record.unknown,
        "steps": [{"task": step.task, "reason": step.reason} for step in record.steps if step.task is not Task.ASK],
        "holds": [
            {"code": h.code, "reason": h.reason, "until": h.until, "waits_for": h.waits_for} for h in record.holds
        ],
        "requests": [request_view(record.name, request) for request in record.open_requests],
    }


def request_view(host: str, request: Request) -> Json:
    return {
        "host": host,
        "number": request.number,
        "action": request.action,
        "force": request.force,
        "opened_at": request.opened_at,
        "brief": request.brief,
        "command": shlex.join(["gpufleet", "approve", host, request.action, *(["--force"] if request.force else [])]),
    }


def next_for(host: Mapping[str, Any]) -> list[str]:
    """The sentences that say what comes next, given an outlook."""
    if host["left_at"] is not None:
        return [f"It left the fleet at {clock(host['left_at'])}. Nothing happens until a sweep finds it again."]
    return [
        *(f"Next: {step['reason']}" for step in host["steps"]),
        *(hold["reason"] + (f" Until {clock(hold['until'])}." if hold["until"] else "") for hold in host["holds"]),
        *dict.fromkeys(f"To allow it: {request['command']}" for request in host["requests"]),
        *(f"Not checked ({probe}): {why}" for probe, why in host["unknown"].items()),
    ]


def fleet_notices(fleet: FleetRecord) -> list[str]:
    notices = [
        fleet.breaker and f"The circuit breaker is open. {fleet.breaker.reason} Close it with: gpufleet reset-breaker",
        fleet.pause and f"{fleet.pause.by} paused the fleet: {fleet.pause.reason}. End that with: gpufleet resume",
        *(
            f"{len(one.hosts)} hosts with {one.fault} share {one.domain}; their repairs are held."
            for one in fleet.shared
        ),
        *(f"The emergency that {r.emergency.by} declared on {r.host} awaits review." for r in fleet.reviews),
    ]
    return [notice for notice in notices if notice]


def summarise(records: Iterable[HostRecord], fleet: FleetRecord) -> Json:
    """A stage's result: data for the command, and lines for a playbook to print."""
    records = list(records)
    hosts = [outlook(record) for record in records if needs_attention(record)]
    states = Counter(record.state for record in records)
    lines = [", ".join(f"{states[state]} {state}" for state in State if states[state]), *fleet_notices(fleet)]
    for host in hosts:
        lines.append(" ".join([f"{host['host']} is {host['state']}.", *(fault["summary"] for fault in host["faults"])]))
        lines += [f"  {sentence}" for sentence in next_for(host)]
    return {
        "states": {r.name: r.state for r in records},
        "hosts": hosts,
        "notices": fleet_notices(fleet),
        "lines": lines,
    }
