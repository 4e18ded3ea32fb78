"""The `command` scheduler's optional verbs for canaries and probation."""

import uuid
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from ..core.steps import Verdict
from ..core.trial_settings import TrialPolicy
from .command import QUOTED_BYTES, Command, _DeclinedError, _Strict
from .trial import Progress, Trial

_VERDICTS = {"passed": Verdict.PASS, "failed": Verdict.FAIL}


class _Canary(_Strict):
    state: Literal["waiting", "running", "passed", "failed"]
    detail: str = ""


class CommandTrial(Trial, Command):
    def __init__(self, policy: TrialPolicy) -> None:
        Trial.__init__(self, policy)
        Command.__init__(self, policy)

    def _start_canary(self, node: str, gpus: float) -> Callable[[], Progress]:
        job = {"node": node, "run": uuid.uuid4().hex, "gpus": gpus, "command": self._policy.canary_command}

        def look() -> Progress:
            answer = self._ask(_Canary, "canary", **job, timeout=self._policy.canary_timeout)
            verdict = _VERDICTS.get(answer.state)
            plain = f"The job {answer.state}." if verdict else f"The job is {answer.state}."
            return Progress(answer.detail[:QUOTED_BYTES] or plain, verdict)

        return look

    def _clear_canary(self, node: str) -> None:
        with suppress(_DeclinedError):
            self._do("end_canary", node=node)

    def _set_restricted(self, node: str, restricted: bool) -> None:
        if restricted:
            self._do("restrict", node=node)
        else:
            with suppress(_DeclinedError):
                self._do("lift", node=node)
