"""Trying a validated node with real work: a canary while it is closed, and then low-priority work only."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..core.errors import SchedulerError
from ..core.steps import Result, Verdict
from ..core.trial_settings import TrialPolicy
from ..core.values import show_duration

CANARY = "canary"
LONGEST_PAUSE = 2

_Seen = TypeVar("_Seen")


class Progress(NamedTuple):
    detail: str
    verdict: Verdict | None = None
    """None while the job waits or runs."""


class Trial(ABC):
    """Every method is safe to repeat, also after a run that was killed. Run only one at a time on a node."""

    def __init__(self, policy: TrialPolicy) -> None:
        self._policy = policy

    def canary(self, node: str, gpus: float) -> Result:
        """Run one job on all the GPUs of a node under our block. Whatever the scheduler gets wrong is an error."""
        timeout = self._policy.canary_timeout
        try:
            self._clear_canary(node)
            try:
                progress = poll(self._start_canary(node, gpus), lambda seen: seen.verdict is not None, timeout)
            finally:
                self._clear_canary(node)
        except SchedulerError as error:
            return Result(CANARY, Verdict.ERROR, str(error))
        if progress.verdict is None:
            return Result(CANARY, Verdict.ERROR, f"It did not finish in {show_duration(timeout)}. {progress.detail}")
        return Result(CANARY, progress.verdict, progress.detail)

    def restrict(self, node: str) -> None:
        """Let the node take only low-priority work once our block is gone. Call it before `unblock`."""
        self._set_restricted(node, True)
        self._clear_canary(node)

    def lift(self, node: str) -> None:
        """Undo `restrict`, and remove what a canary left. Our block stays as it is."""
        self._clear_canary(node)
        self._set_restricted(node, False)

    @abstractmethod
    def _start_canary(self, node: str, gpus: float) -> Callable[[], Progress]:
        """Submit the job, and return how to look at it."""

    @abstractmethod
    def _clear_canary(self, node: str) -> None: ...

    @abstractmethod
    def _set_restricted(self, node: str, restricted: bool) -> None: ...


class _NoTrial(Trial):
    def _start_canary(self, node: str, gpus: float) -> Callable[[], Progress]:
        raise SchedulerError(f"Cannot run a canary on {node}: gpufleet_scheduler is none.")

    def _clear_canary(self, node: str) -> None:
        pass

    def _set_restricted(self, node: str, restricted: bool) -> None:
        if restricted:
            raise SchedulerError(f"Cannot keep {node} for low-priority work: gpufleet_scheduler is none.")


def connect_trial(policy: TrialPolicy) -> Trial:
    match policy.scheduler:
        case "kubernetes":
            from .kubernetes.trial import KubernetesTrial

            return KubernetesTrial(policy)
        case "slurm":
            from .slurm.trial import SlurmTrial

            return SlurmTrial(policy)
        case "command":
            from .command_trial import CommandTrial

            return CommandTrial(policy)
        case "none":
            return _NoTrial(policy)


def poll(look: Callable[[], _Seen], done: Callable[[_Seen], bool], seconds: float) -> _Seen:
    """The first sight that is done, or the last one when time runs out."""
    until, pause = time.monotonic() + seconds, 0.1
    while not done(seen := look()) and (left := until - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, LONGEST_PAUSE)
    return seen
