"""What faults cost and how quickly they were handled, worked out from the event log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from statistics import median
from typing import Any

from .fleet import GONE_AFTER
from .records import Event
from .states import State
from .steps import Verdict
from .stories import UNAVAILABLE, Story, stories
from .values import FOREVER, HOUR

# The kinds of event that the scorecard reads.
KINDS = ("state", "action", "blocked", "request", "answer", "tests", "release", "page", "capacity", "left")

Scorecard = dict[str, Any]
Sample = tuple[float, float, dict[str, Any]]
"""From when and until when a count of the fleet's GPUs stood."""


def scorecard(events: Sequence[Event], now: float, gpu_hour_cost: float, since: float = -FOREVER) -> Scorecard:
    """Each figure stands on its own. Hours and events count in the period in which they fell."""
    return fleet_figures(stories(events, now, since), [*samples(events, now, since)], events, gpu_hour_cost, since)


def fleet_figures(
    told: Sequence[Story], counts: Sequence[Sample], events: Sequence[Event], gpu_hour_cost: float, since: float
) -> Scorecard:
    """The scorecard, for a caller that has the stories and the samples already."""
    recent = [event for event in events if event.at >= since]
    card, active = incident_figures(told, gpu_hour_cost), sampled_gpu_hours(counts, "active")
    gpus = {story.host: story.gpus for story in told}
    return {
        **card,
        # Burn-in and pre-flight also run outside incidents.
        **_testing([(event, gpus.get(event.host, 0)) for event in recent if event.kind == "tests"]),
        "pages": sum(e.kind == "page" or (e.kind == "request" and not e.data["quiet"]) for e in recent),
        "reserved_gpu_hours": sampled_gpu_hours(counts, "reserved"),
        "active_gpu_hours": active,
        "useful_gpu_hours": max(0.0, active - card["lost_gpu_hours"]),
    }


def incident_figures(told: Sequence[Story], gpu_hour_cost: float) -> Scorecard:
    """The part of the scorecard that any set of incidents has, also a single one."""
    unavailable = float(sum(story.gpu_hours_in(*UNAVAILABLE) for story in told))
    return {
        "incidents": len(told),
        "open_incidents": sum(story.ended_at is None for story in told),
        "seconds_to_quarantine": _spread(story.seconds_to_quarantine for story in told),
        "seconds_evacuating": _spread(story.seconds_in(State.EVACUATING) for story in told),
        "seconds_awaiting_approval": _spread(wait for story in told for wait in story.approval_waits),
        "seconds_under_repair": _spread(story.seconds_in(State.UNDER_REPAIR) for story in told),
        "seconds_validating": _spread(story.seconds_in(State.VALIDATING) for story in told),
        "repairs": dict(Counter(repair for story in told for repair in story.repairs)),
        "jobs_placed_after_signal": sum(story.jobs_placed_after_signal for story in told),
        "jobs_interrupted": sum(story.jobs_interrupted for story in told),
        "lost_gpu_hours": float(sum(story.lost_gpu_hours for story in told)),
        "unavailable_gpu_hours": unavailable,
        "unavailable_cost": unavailable * gpu_hour_cost,
        "recurrences": sum(story.recurrence for story in told),
        "false_positives": sum(story.false_positive for story in told),
        **_testing([(event, story.gpus) for story in told for event in story.tests]),
    }


def samples(events: Iterable[Event], now: float, since: float) -> Iterator[Sample]:
    """Each stands until the next, but not for ever: a fleet that nobody swept is not known to have worked."""
    taken = [(event.at, event.data) for event in events if event.kind == "capacity"]
    for (at, gpus), (following, _) in pairwise([*taken, (now, {})]):
        start, end = max(at, since), min(following, at + GONE_AFTER)
        if start < end:
            yield start, end, gpus


def sampled_gpu_hours(counts: Iterable[Sample], which: str) -> float:
    return float(sum(gpus[which] * (end - start) for start, end, gpus in counts)) / HOUR


def _testing(runs: Sequence[tuple[Event, int]]) -> Scorecard:
    """Tests take the whole host. A run that fails has caught one fault, however many of its tests show it."""
    return {
        "testing_gpu_hours": sum(run.data["seconds"] * run.data.get("gpus", gpus) for run, gpus in runs) / HOUR,
        "faults_caught_by_tests": sum(
            any(result["verdict"] == Verdict.FAIL for result in run.data["results"]) for run, _ in runs
        ),
    }


def _spread(values: Iterable[float | None]) -> dict[str, float | None]:
    known = [value for value in values if value is not None]
    return {"count": len(known), "median": median(known) if known else None, "max": max(known, default=None)}
