"""Each incident's course, put together from the event log."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from .actions import REPAIRS, Action
from .records import REPAIR_MEMORY, Event
from .states import IN_QUARANTINE, State
from .values import FOREVER, HOUR

UNAVAILABLE = tuple(state for state in State if state in IN_QUARANTINE or state is State.RETIRED)


@dataclass(slots=True)
class Phase:
    state: State
    start: float
    end: float
    gpus: int | None = None
    """How many GPUs were out, if not the whole host."""


@dataclass(slots=True)
class Story:
    """One incident. Its course is whole, and its counts are of what happened from `since` on."""

    host: str
    number: int
    since: float
    gpus: int = 0
    cause: str = ""
    phases: list[Phase] = field(default_factory=list)
    first_evidence: float | None = None
    quarantined_at: float | None = None
    blocked_at: float | None = None
    restored_at: float | None = None
    left_at: float | None = None
    """When the host left the fleet with this incident open."""
    false_positive: bool = False
    recurrence: bool = False
    repairs: list[str] = field(default_factory=list)
    approval_waits: list[float] = field(default_factory=list)
    jobs_placed_after_signal: int = 0
    jobs_interrupted: int = 0
    lost_gpu_hours: float = 0
    tests: list[Event] = field(default_factory=list)

    @property
    def ended_at(self) -> float | None:
        return self.left_at if self.restored_at is None else self.restored_at

    def seconds_in(self, state: State) -> float | None:
        """So far, if the host is still in that state. None if it never was."""
        spans = [phase.end - phase.start for phase in self.phases if phase.state is state]
        return sum(spans) if spans else None

    def gpu_hours_in(self, *states: State) -> float:
        phases = (phase for phase in self.phases if phase.state in states)
        return sum(max(0, p.end - max(self.since, p.start)) * (p.gpus or self.gpus) for p in phases) / HOUR

    @property
    def seconds_to_quarantine(self) -> float | None:
        """Until the scheduler showed the block, where there is a scheduler."""
        closed_at = self.quarantined_at if self.blocked_at is None else self.blocked_at
        return None if self.first_evidence is None or closed_at is None else max(0, closed_at - self.first_evidence)


def stories(events: Iterable[Event], now: float, since: float = -FOREVER) -> list[Story]:
    """The incidents that kept a host out of service at any time from `since` on, oldest first."""
    found: dict[tuple[str, int], Story] = {}
    for event in events:
        if event.incident is not None:
            if (story := found.get(key := (event.host, event.incident))) is None:
                story = found[key] = Story(event.host, event.incident, since)
            _follow(story, event, now)
            if event.at >= since:
                _count(story, event)
    restored: dict[str, float] = {}
    # A burn-in, a quarantine by hand or a false positive had no fault, so nothing recurs in it or after it.
    for story in (story for story in found.values() if story.first_evidence is not None and not story.false_positive):
        if story.quarantined_at is not None:
            story.recurrence |= story.quarantined_at - restored.get(story.host, -FOREVER) <= REPAIR_MEMORY
        if story.restored_at is not None:
            restored[story.host] = story.restored_at
    return [
        story
        for story in found.values()
        if story.quarantined_at is not None and (story.ended_at is None or story.ended_at >= since)
    ]


def _follow(story: Story, event: Event, now: float) -> None:
    data = event.data
    if event.kind == "state":
        _enter(story, State(data["state"]), event, now)
    elif event.kind == "action" and data["action"] == Action.QUARANTINE and not story.cause:
        story.cause, story.first_evidence = data.get("cause", event.summary), data.get("first_evidence")
    elif event.kind == "blocked":
        story.blocked_at = event.at if story.blocked_at is None else story.blocked_at
        _narrow(story, data.get("gpus"), event.at)
    elif event.kind == "left" and story.phases:
        _leave_or_return(story, event, now)
    elif event.kind == "release":
        story.false_positive = data["false_positive"]


def _enter(story: Story, state: State, event: Event, now: float) -> None:
    story.gpus = max(story.gpus, event.data["gpus"])
    present = story.left_at is None
    if story.phases and present:
        story.phases[-1].end = event.at
    if state is not State.ELIGIBLE and present:
        story.phases.append(Phase(state, event.at, max(now, event.at)))
    if state is State.RESTORED:
        story.restored_at = event.at
    elif state is State.QUARANTINED and story.quarantined_at is None:
        story.quarantined_at = event.at
    elif state is State.QUARANTINED:
        # The fault came back before the incident had closed.
        story.restored_at, story.recurrence = None, True


def _leave_or_return(story: Story, event: Event, now: float) -> None:
    """A host that has left the fleet is not unavailable."""
    if event.data["gone"]:
        story.phases[-1].end = story.left_at = event.at
    else:
        story.left_at = None
        story.phases.append(Phase(State(event.data["state"]), event.at, max(now, event.at)))


def _narrow(story: Story, gpus: int | None, at: float) -> None:
    """The first exclusion of single GPUs stands for the quarantine so far. A later one, or a block, widens it."""
    if not story.phases or (last := story.phases[-1]).state is not State.QUARANTINED or last.gpus == gpus:
        return
    if last.gpus is None:
        last.gpus = gpus
    else:
        story.phases.append(Phase(last.state, at, last.end, gpus))
        last.end = at


def _count(story: Story, event: Event) -> None:
    data = event.data
    if event.kind == "action" and data["action"] == Action.INTERRUPT:
        story.jobs_interrupted += len(data["jobs"])
        story.lost_gpu_hours += data["lost_gpu_hours"]
    elif event.kind == "action" and data["action"] in REPAIRS:
        story.repairs.append(data["action"])
    elif event.kind == "answer":
        story.approval_waits.append(data["waited"])
    elif event.kind == "blocked" and event.at == story.blocked_at:
        story.jobs_placed_after_signal = len(data.get("late", ()))
    elif event.kind == "tests":
        story.tests.append(event)
