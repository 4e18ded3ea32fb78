"""A stage that looks at one host, or acts on it."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError

from ..core.evidence import Collection, Evidence
from ..core.plan import NEED_A_FRESH_LOOK
from ..core.records import HostRecord
from ..core.steps import Report, Step, Task
from ..core.waivers import for_the_probe
from ..passes import Pass
from ..probing import probe_arguments
from ..spool import plain
from .base import Result, Stage, nothing_due
from .control import runs_control

# What logging in and starting Python may take, on top of a module's own deadline.
LOGIN_TIME = 60
_SIGNS_OF_SILENCE = ("timed out", "no route to host", "host is down", "no answer", "connection closed by unknown")
_MAX_ERROR = 400


class NoAnswerError(Exception):
    """The module may or may not have run."""


@dataclass(frozen=True)
class Claim:
    step: Step
    record: HostRecord
    at: float


class HostStage(Stage):
    @cached_property
    def this_pass(self) -> Pass:
        return self.begin([self.host])

    def module(self, name: str, deadline: float, /, **arguments: Any) -> Result:
        try:
            with self._tidying(), _deadline(deadline + LOGIN_TIME):
                result = self._send(name if "." in name else f"gpufleet.repair.{name}", arguments)
        except AnsibleConnectionFailure as error:
            raise NoAnswerError(_one_line(error.message)) from None
        except AnsibleError as error:
            result = {"failed": True, "msg": error.message}
        kept = {key: value for key, value in result.items() if key not in ("invocation", "exception")}
        if kept.get("failed"):
            kept["msg"] = _one_line(
                f"{kept.get('msg', '')} {kept.get('module_stderr') or kept.get('module_stdout', '')}"
            )
        return dict(plain(kept))

    def _send(self, name: str, arguments: dict[str, Any], tries: int = 3) -> Result:
        detached = bool(self._task.async_val)
        try:
            return dict(self._execute_module(name, dict(arguments), task_vars=self.variables, wrap_async=detached))
        except AnsibleConnectionFailure as error:
            # If ssh ends while a module is piped in, Ansible may drop its reason. Half a module cannot have run.
            if tries > 1 and isinstance(error.__cause__, BrokenPipeError):
                return self._send(name, arguments, tries - 1)
            raise

    @contextmanager
    def _tidying(self) -> Iterator[None]:
        """Ansible would remove its temporary folder when the task ends, and fail on a host that is down by then."""
        try:
            yield
            with suppress(AnsibleConnectionFailure, NoAnswerError), _deadline(LOGIN_TIME):
                self.cleanup(force=True)
        finally:
            self._connection._shell.tmpdir = None

    def look(self, **from_the_store: Any) -> Collection:
        at = time.time()
        try:
            result = self.module("probe", self.policy.probe_deadline, **probe_arguments(self.policy, **from_the_store))
        except NoAnswerError as error:
            # A refused connection, key or login shows that the machine is up.
            return Collection(
                at, error=str(error), silent=any(sign in str(error).lower() for sign in _SIGNS_OF_SILENCE)
            )
        if result.get("failed"):
            return Collection(at, error=result["msg"])
        names = (self.host, str(self.variables.get("ansible_host", "")), result["facts"]["hostname"])
        facts, took = result["facts"], time.time() - at
        return Collection(at, facts, runs_control=runs_control(facts, names, self.policy), took=took)

    def look_again(self) -> Collection:
        memory, record = self.store.memories([self.host]).get(self.host), self.store.hosts([self.host]).get(self.host)
        return self.look(**for_the_probe(memory, record, time.time()))

    def tell(self, *reports: Report, collection: Collection | None = None) -> HostRecord:
        plan = self.this_pass.decide({self.host: Evidence(collection, reports=list(reports))})
        return plan.records.hosts[self.host]


class GatedStage(HostStage):
    """The gate is here, inside the plugin that acts, where no tag, limit or start task can skip it."""

    TASK: Task

    def act(self, claim: Claim) -> Result:
        raise NotImplementedError

    def prepare(self, record: HostRecord) -> None:
        """Slow checks go here, so that nothing stands between the gate and the act."""

    def perform(self) -> Result:
        record = self.store.hosts([self.host]).get(self.host)
        if record is None or not self.is_due(record):
            return nothing_due(self.TASK)
        self.prepare(record)
        collection = self.look_again() if self.TASK in NEED_A_FRESH_LOOK else None
        plan = self.this_pass.decide({self.host: Evidence(collection, claim=self.TASK)})
        if not plan.claimed:
            why = (
                " ".join([hold.reason for hold in plan.holds] + [step.reason for step in plan.steps])
                or "It is no longer needed."
            )
            return {"held": True, "msg": f"No {self.TASK}: {why}"}
        return self.act(Claim(plan.claimed[0], plan.records.hosts[self.host], time.time()))

    def is_due(self, record: HostRecord) -> bool:
        return any(step.task is self.TASK for step in record.steps)

    def done(self, claim: Claim, error: str = "", collection: Collection | None = None, **what: Any) -> Result:
        self.tell(Report(self.TASK, claim.at, error, **what), collection=collection)
        return {"failed": True, "msg": error} if error else {"changed": True, "msg": claim.step.reason}


@contextmanager
def _deadline(seconds: float) -> Iterator[None]:
    """SSH waits for ever on a host that dies while it is connected."""

    def give_up(*_: object) -> None:
        raise NoAnswerError(f"no answer within {seconds:.0f}s")

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def _one_line(text: str) -> str:
    """The end of a long error, where SSH and Python put the cause."""
    lines = [line for line in text.splitlines() if "debug1:" not in line and not line.startswith("debug")]
    whole = " ".join(" ".join(lines).split())
    return whole if len(whole) <= _MAX_ERROR else f"... {whole[-_MAX_ERROR:].split(maxsplit=1)[-1]}"
