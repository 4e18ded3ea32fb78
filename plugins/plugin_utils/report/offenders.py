"""The hosts and GPUs that keep failing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..core.faults.model import Severity
from ..core.records import Event
from ..core.states import State
from ..core.values import DAY

LOOK_BACK = 90 * DAY
FAULT_KINDS = ("fault", "state", "release")


@dataclass(frozen=True, slots=True)
class Offender:
    name: str
    """A host's name, or a GPU's serial."""
    quarantines: int
    last_at: float
    faults: list[str]
    """The commonest first."""
    hosts: list[str]


@dataclass(frozen=True, slots=True)
class _Quarantine:
    host: str
    at: float
    faults: list[Event]


def repeat_offenders(events: Iterable[Event]) -> dict[str, list[Offender]]:
    """Those with more than one quarantine, the worst first. A GPU's count follows it from host to host."""
    hosts, gpus = defaultdict(list), defaultdict(list)
    for quarantine in _quarantines(events):
        hosts[quarantine.host].append(quarantine)
        for serial in filter(None, {_serial(fault) for fault in quarantine.faults}):
            own = [fault for fault in quarantine.faults if _serial(fault) == serial]
            gpus[serial].append(_Quarantine(quarantine.host, quarantine.at, own))
    return {"hosts": _ranked(hosts), "gpus": _ranked(gpus)}


def _quarantines(events: Iterable[Event]) -> Iterable[_Quarantine]:
    """One for each incident with a real fault. The fault that opens an incident is logged before it."""
    found: dict[tuple[str, int | None], _Quarantine] = {}
    faults: dict[str, list[Event]] = defaultdict(list)
    for event in events:
        host, data = event.host, event.data
        if event.kind == "fault" and Severity(data["fault"]["severity"]).quarantines:
            faults[host].append(event)
        elif event.kind == "state" and data["state"] == State.QUARANTINED:
            found.setdefault((host, event.incident), _Quarantine(host, event.at, faults[host]))
        elif event.kind == "state" and data["state"] == State.ELIGIBLE:
            faults.pop(host, None)
        elif event.kind == "release" and data["false_positive"]:
            found.pop((host, event.incident), None)
    return [quarantine for quarantine in found.values() if quarantine.faults]


def _serial(event: Event) -> str:
    details = event.data["fault"]["details"]
    return str(details.get("serial") or details.get("uuid") or "")


def _ranked(quarantines: Mapping[str, Sequence[_Quarantine]]) -> list[Offender]:
    offenders = []
    for name, own in quarantines.items():
        if len(own) > 1:
            faults = Counter(event.data["fault"]["name"] for one in own for event in one.faults)
            hosts = list(dict.fromkeys(one.host for one in own))
            offenders.append(Offender(name, len(own), own[-1].at, [fault for fault, _ in faults.most_common()], hosts))
    return sorted(offenders, key=lambda one: (-one.quarantines, -one.last_at))
