"""Finding and deleting what is old. An incident goes whole or not at all, since half a story would mislead."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import orjson
from sqlalchemy import Connection, Table, bindparam, func, select

from ..core.draft import FLEET_RECORD, HOST_RECORD
from ..core.incident import Incident
from ..core.records import HostRecord
from .database import Database
from .location import Location
from .rows import load
from .schema import events, fleet, hosts, memories, outbox


@dataclass
class Old:
    events: list[int] = field(default_factory=list)
    incidents: int = 0
    hosts: list[str] = field(default_factory=list)
    logs: list[tuple[str, str]] = field(default_factory=list)
    """Each host and folder that one of the events records."""


class Retention:
    def __init__(self, location: Location) -> None:
        self._database = Database(location)

    def find(self, before: float) -> Old:
        with self._database.reading() as connection:
            return _find(connection, before) if connection else Old()

    def delete(self, before: float) -> Old:
        """It looks again under the lock, since a host may have come back."""
        with self._database.writing() as connection:
            old = _find(connection, before)
            _delete(connection, events, "id", old.events)
            _delete(connection, hosts, "name", old.hosts)
            _delete(connection, memories, "name", old.hosts)
        return old


def _find(connection: Connection, before: float) -> Old:
    records = load(connection, hosts, HOST_RECORD)
    going_on = _open_incidents(records)
    in_review = {review.host for record in load(connection, fleet, FLEET_RECORD).values() for review in record.reviews}
    undelivered = set(connection.scalars(select(outbox.c.event)))
    story = select(events.c.host, events.c.incident).where(events.c.incident.is_not(None)).distinct()
    kept = {
        *map(tuple, connection.execute(story.where((events.c.at >= before) | events.c.id.in_(select(outbox.c.event))))),
        *((name, incident.number) for name, incident in going_on.items()),
    }

    old, ended = Old(), set()
    rows = select(events.c.id, events.c.at, events.c.host, events.c.incident).where(events.c.at < before)
    for id_, at, host, incident in connection.execute(rows):
        # The fault that opens an incident is logged just before it, without its number.
        opens = incident is None and host in going_on and at >= going_on[host].opened_at
        if not (id_ in undelivered or host in in_review or (host, incident) in kept or opens):
            old.events.append(id_)
            ended.add((host, incident))
    old.incidents = sum(incident is not None for _, incident in ended)

    # A host that came back would number its incidents from 1 again, so it stays while any of its events do.
    active = {host for host, _ in kept} | in_review
    active.update(
        connection.scalars(select(events.c.host).group_by(events.c.host).having(func.max(events.c.at) >= before))
    )
    old.hosts = sorted(
        name
        for name, record in records.items()
        if name not in active and max(record.swept_at, record.since, *record.silenced.values()) < before
    )

    going = set(old.events)
    saved = connection.execute(select(events.c.id, events.c.host, events.c.data).where(events.c.kind == "logs"))
    old.logs = [
        (host, folder) for id_, host, data in saved if id_ in going and (folder := orjson.loads(data).get("folder"))
    ]
    return old


def _open_incidents(records: Mapping[str, HostRecord]) -> dict[str, Incident]:
    """A host that only dropped out of the sweeps may return, faulty and with our block on it."""
    return {name: host.incident for name, host in records.items() if host.incident and not host.incident.forgotten}


def _delete(connection: Connection, table: Table, column: str, keys: list[int] | list[str]) -> None:
    if keys:
        connection.execute(table.delete().where(table.c[column] == bindparam("key")), [{"key": key} for key in keys])
