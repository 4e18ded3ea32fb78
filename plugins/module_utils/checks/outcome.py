"""What a test concludes. Whether a speed is good enough is judged on the controller."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Any, Callable

PASS = "pass"
FAIL = "fail"  # The hardware did wrong, or hung.
ERROR = "error"  # The test did not run or did not finish, so it says nothing about the hardware.

# A figure that marks an error as the installed software's, which no repair of the host would change.
UNUSABLE = "unusable"

# As the module returns it: an outcome's fields, with `test` and `device`.
Result = dict[str, Any]


@dataclass(frozen=True)
class Outcome:
    verdict: str
    detail: str
    metrics: dict[str, Any] = field(default_factory=dict)


class NoPassError(Exception):
    """Ends a test early."""

    verdict: str

    def __init__(self, detail: str, **metrics: float) -> None:
        super().__init__(detail)
        self.outcome = Outcome(self.verdict, detail, metrics)


class HardwareError(NoPassError):
    verdict = FAIL


class NotRunError(NoPassError):
    verdict = ERROR


def attempt(test: Callable[[], Outcome]) -> Outcome:
    try:
        return test()
    except NoPassError as stop:
        return stop.outcome


def result(test: str, device: str, outcome: Outcome) -> Result:
    return {"test": test, "device": device, **vars(outcome)}


def worst(outcomes: Sequence[Outcome]) -> Outcome:
    """The first of the gravest."""
    return max(outcomes, key=lambda outcome: (PASS, ERROR, FAIL).index(outcome.verdict))


def combine(rounds: Sequence[Result]) -> list[Result]:
    """One result for each test and device: its worst round, with the median of each figure."""
    grouped: dict[tuple[str, str], list[Outcome]] = {}
    for each in rounds:
        outcome = Outcome(each["verdict"], each["detail"], each["metrics"])
        grouped.setdefault((each["test"], each["device"]), []).append(outcome)
    combined = []
    for (test, device), outcomes in grouped.items():
        gravest = worst(outcomes)
        alike = [outcome.metrics for outcome in outcomes if outcome.verdict == gravest.verdict]
        metrics = {name: median(each[name] for each in alike if name in each) for name in gravest.metrics}
        combined.append(result(test, device, Outcome(gravest.verdict, gravest.detail, metrics)))
    return combined
