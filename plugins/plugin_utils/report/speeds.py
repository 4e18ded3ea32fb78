"""The speeds that burn-in measured, each against the median of its like."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import median

from ..core.expectations import is_speed
from ..core.records import Event
from ..core.steps import Verdict


@dataclass(frozen=True, slots=True)
class Measurement:
    value: float
    host: str
    device: str
    failed: bool


@dataclass(frozen=True, slots=True)
class Distribution:
    batch: str
    model: str
    metric: str
    median: float
    measurements: list[Measurement]
    """The latest of each device, the slowest first."""


def distributions(events: Iterable[Event]) -> list[Distribution]:
    """One for each batch, GPU model and speed. The newest batch comes first."""
    batches: dict[str, dict[tuple[str, str], dict[tuple[str, str], Measurement]]] = {}
    for event in events:
        if event.kind != "tests" or not event.data.get("burn_in"):
            continue
        speeds = batches.setdefault(event.data["burn_in"], defaultdict(dict))
        for result in event.data["results"]:
            for metric, value in result["metrics"].items():
                if is_speed(metric) and value and value > 0:
                    measured = Measurement(value, event.host, result["device"], result["verdict"] == Verdict.FAIL)
                    speeds[event.data.get("model", ""), metric][event.host, result["device"]] = measured
    found = []
    for batch, speeds in reversed(batches.items()):
        for (model, metric), latest in speeds.items():
            ranked = sorted(latest.values(), key=lambda one: one.value)
            found.append(Distribution(batch, model, metric, median(one.value for one in ranked), ranked))
    return found
