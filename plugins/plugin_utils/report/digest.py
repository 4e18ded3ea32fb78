"""Everything that a report says about a period. The terminal, JSON, CSV and HTML are views of it."""

from collections import Counter
from dataclasses import asdict
from functools import cached_property
from typing import Any

from ..bulk import in_bulk
from ..core.capacity import Capacity, measure
from ..core.fleet import members
from ..core.records import Event
from ..core.scorecard import Sample, Scorecard, fleet_figures, incident_figures, sampled_gpu_hours, samples, scorecard
from ..core.states import State
from ..core.stories import UNAVAILABLE, Story, stories
from ..core.values import HOUR, show_duration
from ..store.store import Store
from .history import last_sweep, present_hosts, read_events
from .offenders import FAULT_KINDS, LOOK_BACK, Offender, repeat_offenders
from .outlook import Json, fleet_notices, request_view
from .speeds import Distribution, distributions

_SLOWEST = 10


class Digest:
    def __init__(self, store: Store, now: float, since: float | None = None) -> None:
        """Without `since` it covers all of history."""
        self.store, self.now, self._since, records = store, now, since, store.records()
        self.fleet, self.hosts, self.swept_at = records.fleet, present_hosts(records), last_sweep(records)
        self._previous_since = None if since is None else since - (now - since)
        self._covers_offenders = since is None or since <= now - LOOK_BACK

    @cached_property
    @in_bulk()
    def _events(self) -> list[Event]:
        return read_events(self.store, self.hosts, self._previous_since, FAULT_KINDS if self._covers_offenders else ())

    @cached_property
    def since(self) -> float:
        return min((event.at for event in self._events), default=self.now) if self._since is None else self._since

    @cached_property
    def stories(self) -> list[Story]:
        return stories(self._events, self.now, self.since)

    @cached_property
    def costliest(self) -> list[Story]:
        return sorted(self.stories, key=lambda story: -story.gpu_hours_in(*UNAVAILABLE))

    @cached_property
    def scorecard(self) -> Scorecard:
        return fleet_figures(self.stories, self.samples, self._events, self.fleet.gpu_hour_cost, self.since)

    @cached_property
    def previous(self) -> Scorecard | None:
        """The scorecard of the period before, if the log reaches back over all of it."""
        if self._previous_since is None or not any(event.at <= self._previous_since for event in self._events):
            return None
        before = [event for event in self._events if event.at < self.since]
        return scorecard(before, self.since, self.fleet.gpu_hour_cost, self._previous_since)

    @cached_property
    def samples(self) -> list[Sample]:
        return list(samples(self._events, self.now, self.since))

    @cached_property
    def unavailable_by_state(self) -> dict[State, float]:
        return {state: sum(story.gpu_hours_in(state) for story in self.stories) for state in UNAVAILABLE}

    @cached_property
    def availability(self) -> float | None:
        """The share of the fleet's GPU-hours that no incident took. Samples leave out retired hosts."""
        hours = sampled_gpu_hours(self.samples, "total")
        lost, retired = self.scorecard["unavailable_gpu_hours"], self.unavailable_by_state[State.RETIRED]
        return max(0.0, 1 - lost / (hours + retired)) if hours else None

    @cached_property
    def capacity(self) -> Capacity:
        return measure(members(self.hosts, self.swept_at))

    @cached_property
    def states(self) -> dict[State, int]:
        counts = Counter(host.state for host in self.hosts)
        return {state: counts[state] for state in State if counts[state]}

    @cached_property
    def notices(self) -> list[str]:
        age, unchecked = self.now - self.swept_at, sum(bool(host.unknown) for host in self.hosts)
        faulty = sum(host.state is State.SUSPECT and bool(host.live_faults) for host in self.hosts)
        doubts = [
            not self.swept_at and "No sweep has run, so nothing is known of the fleet.",
            self.swept_at and age > HOUR and f"The last sweep was {show_duration(age // 60 * 60)} ago.",
            unchecked and f"{unchecked:,} of {len(self.hosts):,} hosts could not be fully checked.",
            faulty and f"{faulty:,} of {len(self.hosts):,} hosts should be in quarantine, and still take work.",
        ]
        return [*(doubt for doubt in doubts if isinstance(doubt, str)), *fleet_notices(self.fleet)]

    @cached_property
    def requests(self) -> list[Json]:
        """The oldest first."""
        found = [request_view(host.name, request) for host in self.hosts for request in host.open_requests]
        return sorted(found, key=lambda request: request["opened_at"])

    @cached_property
    def offenders_since(self) -> float:
        """One week is too short to show a pattern."""
        return min(self.since, self.now - LOOK_BACK)

    @cached_property
    def offenders(self) -> dict[str, list[Offender]]:
        if self._covers_offenders:
            return repeat_offenders(event for event in self._events if event.at >= self.since)
        return repeat_offenders(self.store.each_event(kinds=FAULT_KINDS, since=self.offenders_since))

    @cached_property
    def burn_in(self) -> list[Distribution]:
        return distributions(event for event in self._events if event.at >= self.since)

    def incident(self, story: Story) -> Json:
        return {
            "host": story.host,
            "incident": story.number,
            "cause": story.cause,
            "gpus": story.gpus,
            "quarantined_at": story.quarantined_at,
            "restored_at": story.restored_at,
            "phases": story.phases,
            "scorecard": incident_figures([story], self.fleet.gpu_hour_cost),
        }

    def headline(self) -> dict[str, Any]:
        """Figures alone: it holds no text from a host, a workload or a person."""
        return {
            "since": self.since,
            "until": self.now,
            "swept_at": self.swept_at,
            "scorecard": self.scorecard,
            "previous": self.previous,
            "availability": self.availability,
            "unavailable_gpu_hours_by_state": self.unavailable_by_state,
            "capacity": asdict(self.capacity),
            "hosts_by_state": self.states,
            "open_requests": len(self.requests),
            "open_reviews": len(self.fleet.reviews),
            "breaker_open": bool(self.fleet.breaker),
        }

    def whole(self) -> Json:
        return {
            **self.headline(),
            "notices": self.notices,
            "requests": self.requests,
            "reviews": self.fleet.reviews,
            "incidents": [self.incident(story) for story in self.stories],
            "repeat_offenders": self.offenders,
            "burn_in": [_in_brief(distribution) for distribution in self.burn_in],
        }


def _in_brief(distribution: Distribution) -> Json:
    return {
        "batch": distribution.batch,
        "model": distribution.model,
        "metric": distribution.metric,
        "median": distribution.median,
        "count": len(distribution.measurements),
        "slowest": distribution.measurements[:_SLOWEST],
    }
