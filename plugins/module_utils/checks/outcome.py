"""What a test concludes. Whether a speed is good enough is judged on the controller."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Callable

PASS = "pass"
FAIL = "fail"  # The hardware did wrong, or hung.
ERROR = "error"  # The test did not run or did not finish, so it says nothing about the hardware.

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
