"""What faults cost and how quickly they were handled, worked out from the event log."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from typing import Any

from .actions import REPAIRS, Action
from .ladder import REPAIR_MEMORY
from .records import Event
from .states import IN_QUARANTINE, State
from .values import HOUR

KINDS = ("state", "action", "blocked", "request", "answer", "withdrawn", "tests", "release", "page", "capacity")
_UNAVAILABLE = IN_QUARANTINE | {State.RETIRED}


@dataclass(slots=True)
class Phase:
    state: State
    start: float
    end: float


@dataclass(slots=True)
class Story:
    """One incident. Times are in seconds."""

    host: str
    number: int
    gpus: int = 0
    cause: str = ""
    phases: list[Phase] = field(default_factory=list)
    first_evidence: float | None = None
    quarantined_at: float | None = None
    blocked_at: float | None = None
    restored_at: float | None = None
    repairs: list[str] = field(default_factory=list)
    approval_waits: list[float] = field(default_factory=list)
    jobs_placed_after_signal: int = 0
    jobs_interrupted: int = 0
    lost_gpu_hours: float = 0
    testing_gpu_hours: float = 0
    faults_caught: int = 0
    false_positive: bool = False
    recurrence: bool = False

    def seconds_in(self, *states: State, since: float = float("-inf")) -> float:
        return sum(max(0, phase.end - max(since, phase.start)) for phase in self.phases if phase.state in states)


def stories(events: Iterable[Event], now: float) -> list[Story]:
    """The incidents that reached quarantine, oldest first."""
    found: dict[tuple[str, int], Story] = {}
    asked: dict[tuple[str, int, int], float] = {}
    for event in events:
        if event.incident is None:
            continue
        story = found.setdefault((event.host, event.incident), Story(event.host, event.incident))
        request = (event.host, event.incident, event.data.get("request", 0))
        if event.kind == "request":
            asked[request] = event.at
        elif event.kind in ("answer", "withdrawn") and request in asked:
            waited = event.at - asked.pop(request)
            story.approval_waits += [waited] if event.kind == "answer" else []
        else:
            _read(story, event, now)
    told = [story for story in found.values() if story.quarantined_at is not None]
    restored: dict[str, float | None] = {}
    for story in told:
        before = restored.get(story.host)
        story.recurrence = before is not None and (story.quarantined_at or 0) - before <= REPAIR_MEMORY
        restored[story.host] = None if story.false_positive else story.restored_at
    return told


def _read(story: Story, event: Event, now: float) -> None:
    data = event.data
    if event.kind == "state":
        _enter(story, State(data["state"]), event, now)
    elif event.kind == "action" and data["action"] == Action.QUARANTINE:
        story.cause, story.first_evidence = story.cause or data.get("cause", "by hand"), data.get("first_evidence")
    elif event.kind == "action" and data["action"] == Action.INTERRUPT:
        story.jobs_interrupted += len(data["jobs"])
        story.lost_gpu_hours += data["lost_gpu_hours"]
    elif event.kind == "action" and data["action"] in REPAIRS:
        story.repairs.append(data["action"])
    elif event.kind == "blocked" and story.blocked_at is None:
        story.blocked_at, story.jobs_placed_after_signal = event.at, len(data.get("late", ()))
    elif event.kind == "tests":
        story.testing_gpu_hours += data["seconds"] / HOUR * story.gpus
        story.faults_caught += any(result["verdict"] == "fail" for result in data["results"])
    elif event.kind == "release":
        story.false_positive = data["false_positive"]


def _enter(story: Story, state: State, event: Event, now: float) -> None:
    story.gpus = max(story.gpus, event.data["gpus"])
    if story.phases:
        story.phases[-1].end = event.at
    if state is not State.ELIGIBLE:
        story.phases.append(Phase(state, event.at, now))
    if state is State.QUARANTINED and story.quarantined_at is None:
        story.quarantined_at = event.at
    elif state is State.RESTORED:
        story.restored_at = event.at


def scorecard(
    events: Sequence[Event], now: float, gpu_hour_cost: float, since: float = float("-inf")
) -> dict[str, Any]:
    """Each figure stands on its own. An incident counts if it was open at any time from `since` on."""
    told = [story for story in stories(events, now) if story.phases[-1].end >= since]
    recent = [event for event in events if event.at >= since]
    unavailable = sum(story.seconds_in(*_UNAVAILABLE, since=since) * story.gpus for story in told) / HOUR
    lost = sum(story.lost_gpu_hours for story in told)
    active = _gpu_hours(recent, "active", now)
    return {
        "incidents": len(told),
        "open_incidents": sum(story.restored_at is None for story in told),
        "seconds_to_quarantine": _spread(_delay(story) for story in told),
        "seconds_evacuating": _spread(_time_in(story, State.EVACUATING) for story in told),
        "seconds_awaiting_approval": _spread(wait for story in told for wait in story.approval_waits),
        "seconds_under_repair": _spread(_time_in(story, State.UNDER_REPAIR) for story in told),
        "seconds_validating": _spread(_time_in(story, State.VALIDATING) for story in told),
        "repairs": dict(Counter(repair for story in told for repair in story.repairs)),
        "pages": sum(e.kind == "page" or (e.kind == "request" and not e.data["quiet"]) for e in recent),
        "jobs_placed_after_signal": sum(story.jobs_placed_after_signal for story in told),
        "jobs_interrupted": sum(story.jobs_interrupted for story in told),
        "lost_gpu_hours": lost,
        "unavailable_gpu_hours": unavailable,
        "unavailable_cost": unavailable * gpu_hour_cost,
        "recurrences": sum(story.recurrence for story in told),
        "false_positives": sum(story.false_positive for story in told),
        "testing_gpu_hours": sum(story.testing_gpu_hours for story in told),
        "faults_caught_by_tests": sum(story.faults_caught for story in told),
        "reserved_gpu_hours": _gpu_hours(recent, "reserved", now),
        "active_gpu_hours": active,
        "useful_gpu_hours": max(0, active - lost),
    }


def _delay(story: Story) -> float | None:
    """Until the scheduler showed the block, where there is a scheduler."""
    closed_at = story.quarantined_at if story.blocked_at is None else story.blocked_at
    return None if story.first_evidence is None or closed_at is None else max(0, closed_at - story.first_evidence)


def _time_in(story: Story, state: State) -> float | None:
    return story.seconds_in(state) if any(phase.state is state for phase in story.phases) else None


def _spread(values: Iterable[float | None]) -> dict[str, float | None]:
    known = [value for value in values if value is not None]
    return {"count": len(known), "median": median(known) if known else None, "max": max(known, default=None)}


def _gpu_hours(events: Iterable[Event], which: str, now: float) -> float:
    """Each sample stands until the next."""
    samples = [(event.at, event.data[which]) for event in events if event.kind == "capacity"]
    return float(sum(gpus * (end - start) for (start, gpus), (end, _) in pairwise([*samples, (now, 0)]))) / HOUR
