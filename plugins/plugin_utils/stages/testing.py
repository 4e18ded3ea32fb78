"""Running tests on a host."""

import time
from typing import Any

from pydantic import TypeAdapter

from ..core.steps import Report, Result, Task
from .host import HostStage, NoAnswerError

# The module gives its verdict on a hang only after its own deadline.
_TO_REPORT = 30


def call(stage: HostStage, module: str, tests: tuple[str, ...], **more: Any) -> dict[str, Any]:
    policy = stage.policy
    arguments = {**policy.test_arguments(tests), "root": policy.host_root, "deadline": policy.validation_timeout}
    try:
        return stage.module(module, policy.validation_timeout + _TO_REPORT, **(arguments | more))
    except NoAnswerError as error:
        return {"failed": True, "msg": str(error), "silent": True}


def results_of(answer: dict[str, Any]) -> tuple[Result, ...]:
    return TypeAdapter(tuple[Result, ...]).validate_python(answer.get("tests", ()))


def run_tests(stage: HostStage, task: Task, tests: tuple[str, ...], expected_gpus: int, **more: Any) -> Report:
    """The report is unfinished if another run has the GPUs."""
    at = time.time()
    answer = call(stage, "health_tests", tests, expected_gpus=expected_gpus, **more)
    error = answer["msg"] if answer.get("failed") else ""
    return Report(task, at, error, finished=not answer.get("busy"), results=results_of(answer))
