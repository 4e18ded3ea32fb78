"""The geometry of the page's charts. Each has a bounded number of shapes, whatever the fleet and the period."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from statistics import fmean

from ..core.scorecard import Sample
from ..core.states import State
from ..core.stories import UNAVAILABLE, Story
from ..core.values import DAY, HOUR, MINUTE
from .speeds import Distribution

# Shapes are drawn in a square of this size, which the page stretches. Labels are placed in percent.
SIZE = 100
_POINTS, _BARS, _MOST_TICKS = 336, 84, 7
_TIME_STEPS = (1, 5, 15, *(n * MINUTE for n in (1, 5, 15, 30)), *(n * HOUR for n in (1, 3, 6, 12)), DAY, 2 * DAY)
# A histogram reaches from 85% to 110% of the median, and its end bars also hold what lies beyond.
_LOWEST, _HIGHEST, _BIN = 85, 110, 0.5

Tick = tuple[float, str]


@dataclass(frozen=True, slots=True)
class Chart:
    paths: dict[str, str]
    """SVG path data, by the name of the series."""
    across: list[Tick]
    up: list[Tick]


def capacity_chart(counts: Sequence[Sample], since: float, until: float) -> Chart:
    """Each point has the mean load of its time, and the fewest healthy GPUs, so that no dip is averaged away."""
    span = max(until - since, 1)
    steps = []
    for _, alike in groupby(counts, key=lambda sample: int((sample[0] - since) / span * _POINTS)):
        group = list(alike)
        worst = min((gpus for _, _, gpus in group), key=lambda gpus: gpus["healthy"])
        load = {series: fmean(gpus[series] for _, _, gpus in group) for series in ("reserved", "active")}
        steps.append(((group[0][0] - since) / span * SIZE, (group[-1][1] - since) / span * SIZE, worst | load))
    top, up = _scale(max((max(gpus["total"], gpus["reserved"]) for _, _, gpus in steps), default=0))
    paths = {}
    for series in ("total", "healthy", "reserved", "active"):
        heights = [(left, right, SIZE - gpus[series] / top * SIZE) for left, right, gpus in steps]
        paths[series] = _outline(heights, filled=series in ("total", "healthy"))
    return Chart(paths, list(_times(since, until)), up)


def outage_chart(told: Sequence[Story], since: float, until: float) -> Chart:
    """The mean number of unavailable GPUs in each stretch of time, stacked by state."""
    width = max(until - since, 1) / _BARS
    gpus = {state: [0.0] * _BARS for state in UNAVAILABLE}
    for story in told:
        for phase in (phase for phase in story.phases if phase.state in gpus):
            start, end = max(0, (phase.start - since) / width), min(_BARS, (phase.end - since) / width)
            for bar in range(int(start), math.ceil(end)):
                gpus[phase.state][bar] += (phase.gpus or story.gpus) * (min(end, bar + 1) - max(start, bar))
    top, up = _scale(max(map(sum, zip(*gpus.values(), strict=True))))
    paths: dict[str, str] = defaultdict(str)
    for bar in range(_BARS):
        base = 0.0
        for state in (state for state in reversed(UNAVAILABLE) if gpus[state][bar]):
            paths[state] += _bar(bar, _BARS, base, height := gpus[state][bar] / top * SIZE)
            base += height
    return Chart(paths, list(_times(since, until)), up)


def speed_chart(distribution: Distribution) -> Chart:
    """Heights are square roots, so that one slow GPU shows beside a thousand sound ones."""
    bins = round((_HIGHEST - _LOWEST) / _BIN)
    passed, failed = [0] * bins, [0] * bins
    for one in distribution.measurements:
        place = (one.value / distribution.median * 100 - _LOWEST) / _BIN
        (failed if one.failed else passed)[int(min(bins - 1, max(0, place)))] += 1
    tallest, paths = max(map(sum, zip(passed, failed, strict=True))), {"passed": "", "failed": ""}
    for place, (good, bad) in enumerate(zip(passed, failed, strict=True)):
        whole, low = (count and max(5, math.sqrt(count / tallest) * SIZE) for count in (good + bad, bad))
        paths["passed"] += _bar(place, bins, 0, whole) if good else ""
        paths["failed"] += _bar(place, bins, 0, low) if bad else ""
    marks = {90: "90%", 95: "95%", 100: "median", 105: "105%"}
    return Chart(paths, [((at - _LOWEST) / (_HIGHEST - _LOWEST) * SIZE, text) for at, text in marks.items()], [])


def timeline(story: Story) -> list[tuple[State, float, float]]:
    """Each state from quarantine on, with its seconds and its percentage of the incident."""
    spans = [(phase.state, phase.end - phase.start) for phase in story.phases if phase.state in UNAVAILABLE]
    total = sum(seconds for _, seconds in spans)
    return [(state, seconds, seconds / total * SIZE if total else SIZE / len(spans)) for state, seconds in spans]


def _bar(place: int, places: int, base: float, height: float) -> str:
    step = SIZE / places
    return f"M{(place + 0.1) * step:.2f} {SIZE - base:.2f}v{-height:.2f}h{0.8 * step:.2f}v{height:.2f}z"


def _outline(steps: Sequence[tuple[float, float, float]], filled: bool) -> str:
    """It breaks off wherever no sample stands."""
    runs: list[list[tuple[float, float, float]]] = []
    for step in steps:
        if not runs or step[0] > runs[-1][-1][1]:
            runs.append([])
        runs[-1].append(step)
    return "".join(
        f"M{run[0][0]:.2f} {SIZE if filled else run[0][2]:.2f}"
        + "".join(f"V{height:.2f}H{right:.2f}" for _, right, height in run)
        + (f"V{SIZE}z" if filled else "")
        for run in runs
    )


def _scale(highest: float) -> tuple[float, list[Tick]]:
    """A round top for an axis of GPUs, and its ticks."""
    highest = max(highest, 1)
    steps = (digit * 10**power for power in range(9) for digit in (1, 2, 5))
    step = next(step for step in steps if highest / step <= 5)
    top = math.ceil(highest / step) * step
    return top, [(value / top * SIZE, f"{value:,}") for value in range(0, top + 1, step)]


def _times(since: float, until: float) -> Iterator[Tick]:
    """Round local times."""
    span = max(until - since, 1)
    step = next((s for s in _TIME_STEPS if span / s <= _MOST_TICKS), math.ceil(span / _MOST_TICKS / DAY) * DAY)
    style = "%b %Y" if step > 62 * DAY else "%-d %b" if step >= DAY else "%H:%M" if step >= MINUTE else "%H:%M:%S"
    moment = datetime.fromtimestamp(since).replace(hour=0, minute=0, second=0, microsecond=0)
    moment += timedelta(seconds=math.ceil((since - moment.timestamp()) / step) * step)
    while (at := moment.timestamp()) <= until:
        yield (at - since) / span * SIZE, f"{moment:{style}}"
        moment += timedelta(seconds=step)
