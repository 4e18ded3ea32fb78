"""A private copy of the records, on which a pass or a person's order works. What comes out is a plan."""

from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import orjson
from pydantic import TypeAdapter

from .errors import RefusedError
from .incident import Incident
from .records import Event, FleetRecord, HostRecord, Memory, Records
from .states import TRANSITIONS, State
from .steps import Hold, Step

# A copy through JSON is ten times quicker than copy.deepcopy.
HOST_RECORD, FLEET_RECORD = TypeAdapter(HostRecord), TypeAdapter(FleetRecord)


def to_json(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS)


@dataclass(slots=True)
class Plan:
    steps: list[Step] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    claimed: list[Step] = field(default_factory=list)
    """The steps that passed the gate. Their intent is in the records below."""
    events: list[Event] = field(default_factory=list)
    records: Records = field(default_factory=Records)
    """Those that the store must save."""
    bmc_due: list[str] = field(default_factory=list)
    """The hosts whose BMC is to be read, the most urgent first. It changes nothing, so it is no step."""


class Draft:
    def __init__(self, records: Records, now: float, actor: str = "gpufleet") -> None:
        self.now = now
        self.actor = actor
        self.hosts = dict(records.hosts)
        self.fleet = FLEET_RECORD.validate_json(to_json(records.fleet))
        self.plan = Plan(records=Records(fleet=self.fleet))
        self._stored = records

    def edit(self, name: str) -> HostRecord:
        edited = self.plan.records.hosts
        if name not in edited:
            edited[name] = self.hosts[name] = _copy(self.hosts.get(name) or HostRecord(name, since=self.now))
        return edited[name]

    def open_hosts(self) -> list[HostRecord]:
        names = self._stored.open_hosts() | self.plan.records.hosts.keys()
        return sorted((host for name in names if (host := self.hosts[name]).is_open), key=attrgetter("name"))

    def memory(self, name: str) -> Memory:
        return self.plan.records.memories.get(name) or self._stored.memories.get(name) or Memory()

    def log(self, kind: str, summary: str, record: HostRecord | None = None, by: str = "", /, **data: Any) -> None:
        host = record.name if record else ""
        incident = record.incident.number if record and record.incident else None
        self.plan.events.append(Event(self.now, kind, summary, host, incident, by or self.actor, data))

    def move(self, record: HostRecord, state: State, reason: str) -> None:
        if state not in TRANSITIONS[record.state]:
            raise RefusedError(f"{record.name} is {record.state}, and cannot go from there to {state}.")
        if record.incident is None:
            record.incidents += 1
            record.incident = Incident(record.incidents, self.now)
        self.log("state", reason, record, state=state, gpus=record.gpus)
        record.state, record.since = state, self.now
        if state is State.ELIGIBLE:
            record.incident = None


def _copy(record: HostRecord) -> HostRecord:
    if record.is_open:
        return HOST_RECORD.validate_json(to_json(record))
    # Nearly every host is healthy, and a deep copy of each would be most of a pass. Past attempts never change.
    return replace(record, faults={}, attempts=list(record.attempts), silenced=dict(record.silenced))
