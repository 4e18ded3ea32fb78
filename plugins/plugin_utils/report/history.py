"""Reading only the part of the store that a period needs."""

from collections.abc import Iterable

from ..core.fleet import GONE_AFTER
from ..core.records import REPAIR_MEMORY, Event, HostRecord, Records
from ..core.scorecard import KINDS
from ..core.states import State
from ..core.steps import Verdict
from ..store.store import Store

_COURSE = ("state", "action", "blocked", "release", "left")


def last_sweep(records: Records) -> float:
    return max((host.swept_at for host in records.hosts.values()), default=0)


def present_hosts(records: Records) -> list[HostRecord]:
    """Without those that left the inventory. When sweeps stop, the fleet stays as it was last seen."""
    gone = last_sweep(records) - GONE_AFTER
    hosts = records.hosts.values()
    return [host for host in hosts if (host.swept_at > gone or host.incident) and host.left_at is None]


def read_events(
    store: Store, hosts: Iterable[HostRecord], since: float | None, also: Iterable[str] = ()
) -> list[Event]:
    """What the scorecard needs: the period, the restorations just before it, and the start of each longer incident."""
    start = None if since is None else since - REPAIR_MEMORY
    events = [*map(_slim, store.each_event(kinds=[*KINDS, *also], since=start))]
    if start is None:
        return events
    cut = {host.name for host in hosts if host.incident and host.incident.opened_at < start}
    first_moves = {(e.host, e.incident): e.data["state"] for e in reversed(events) if e.kind in ("state", "left")}
    cut |= {host for (host, _), state in first_moves.items() if state != State.SUSPECT}
    earlier = store.events(cut, _COURSE) if cut else []
    return [event for event in earlier if event.at < start] + events


def _slim(event: Event) -> Event:
    """No report reads an action's policy, a fault's context or a routine test that passed: half of a year's memory."""
    if event.kind == "action":
        event.data.pop("policy", None)
    elif event.kind == "fault":
        event.data = {"fault": {key: event.data["fault"][key] for key in ("name", "severity", "details")}}
    elif event.kind == "tests" and not event.data.get("burn_in"):
        event.data["results"] = [result for result in event.data["results"] if result["verdict"] != Verdict.PASS]
    return event
