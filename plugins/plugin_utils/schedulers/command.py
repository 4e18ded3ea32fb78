"""A site's own scheduler, behind an executable that takes one JSON request and prints one JSON answer."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import IO, Annotated, Any, TypeVar

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from ..core.errors import InputError, SchedulerError
from ..core.scheduler_settings import SchedulerPolicy
from ..core.values import fold_case
from ..core.work import NodeView, WorkClass, Workload
from ..core.work_classes import DECLARABLE, PREFIX
from .base import GpuNode

PROTOCOL = 1
LARGEST_ANSWER = 256 * 2**20
QUOTED_BYTES = 500

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Name = Annotated[str, Field(min_length=1)]


class _Strict(BaseModel):
    # A misspelt `work` must not read as a node with none.
    model_config = ConfigDict(extra="forbid", strict=True)


class _Work(_Strict):
    id: Name
    name: str = ""
    kind: Annotated[str, BeforeValidator(fold_case)] = "unknown"
    owner: str = ""
    gpus: Amount = 0
    started_at: Amount | None = None
    restart: str = ""
    restart_time: Amount | None = None
    checkpoint: str = ""
    group: str = ""
    group_gpus: Amount = 0
    local_data: str = ""
    bypass: str = ""
    replaced: bool = False
    leaving: bool = False
    note: str = ""

    def workload(self) -> Workload:
        kind = DECLARABLE.get(self.kind, WorkClass.UNKNOWN)
        return replace(Workload(**dict(self)), name=self.name or self.id, kind=kind)


class _Node(_Strict):
    closed: bool
    ours: bool
    work: tuple[_Work, ...]
    theirs: str = ""
    ready: bool | None = None
    boot_id: str = ""
    gpus: Amount | None = None
    labels: dict[str, str] = {}
    residents: tuple[str, ...] = ()

    def view(self, at: float) -> NodeView:
        labels = {key: value for key, value in self.labels.items() if key.startswith(PREFIX)}
        return replace(NodeView(at, **dict(self)), labels=labels, work=tuple(work.workload() for work in self.work))


class _Survey(_Strict):
    nodes: dict[str, _Node]
    errors: dict[str, Name] = {}


class _Blocked(_Strict):
    blocked: list[str]
    errors: dict[str, Name] = {}


class _GpuNodes(_Strict):
    nodes: list[GpuNode]


class _Done(_Strict):
    ok: bool


_Answer = TypeVar("_Answer", bound=_Strict)


class _DeclinedError(SchedulerError):
    """The executable does not offer this verb."""


class Command:
    def __init__(self, policy: SchedulerPolicy) -> None:
        self._argv, self._timeout = policy.scheduler_command, policy.scheduler_timeout
        self._queues = policy.low_priority_queues

    def survey(self, nodes: Collection[str]) -> dict[str, NodeView]:
        at = time.time()
        answer = self._ask(_Survey, "survey", nodes=list(nodes))
        errors = _errors(nodes, answer.nodes, answer.errors)
        return {node: NodeView(at, errors[node]) if node in errors else answer.nodes[node].view(at) for node in nodes}

    def gpu_nodes(self) -> list[GpuNode]:
        return sorted(self._ask(_GpuNodes, "gpu_nodes").nodes, key=lambda node: node.name)

    def block(self, reasons: Mapping[str, str]) -> dict[str, str]:
        answer = self._ask(_Blocked, "block", reasons=dict(reasons))
        return _errors(reasons, set(answer.blocked), answer.errors)

    def unblock(self, node: str) -> None:
        self._do("unblock", node=node)

    def notify(self, node: str, workload: Workload, message: str) -> None:
        with suppress(_DeclinedError):
            self._do("notify", node=node, workload=workload, message=message)

    def replace(self, node: str, workload: Workload) -> None:
        self._do("replace", node=node, workload=workload)

    def request_checkpoint(self, node: str, workload: Workload, token: str) -> None:
        self._do("request_checkpoint", node=node, workload=workload, token=token)

    def evict(self, node: str, workload: Workload, force: bool = False, avoid: Collection[str] = ()) -> None:
        self._do("evict", node=node, workload=workload, force=force)

    def tidy(self, node: str) -> None:
        with suppress(_DeclinedError):
            self._do("tidy", node=node)

    def set_admissions(self, paused: bool) -> None:
        if self._queues:
            self._do("set_admissions", paused=paused, queues=self._queues)

    def _do(self, verb: str, **arguments: Any) -> None:
        if not self._ask(_Done, verb, **arguments).ok:
            raise SchedulerError(f"{self._subject(verb)} failed, and gave no reason.")

    def _ask(self, shape: type[_Answer], verb: str, **arguments: Any) -> _Answer:
        text = self._run(verb, orjson.dumps({"protocol": PROTOCOL, "verb": verb, **arguments}))
        try:
            return shape.model_validate_json(text)
        except ValidationError as error:
            first = error.errors()[0]
        with suppress(orjson.JSONDecodeError):
            match orjson.loads(text):
                case {"unsupported": True}:
                    raise _DeclinedError(f"{self._subject(verb)} is not supported.")
                case {"error": str(cause)}:
                    raise SchedulerError(f"{self._subject(verb)} failed: {cause[:QUOTED_BYTES]}")
        problem = ": ".join(filter(None, [".".join(map(str, first["loc"])), first["msg"]]))
        raise SchedulerError(f"{self._subject(verb)} gave an answer that is not valid. {problem[:QUOTED_BYTES]}.")

    def _run(self, verb: str, request: bytes) -> bytes:
        # Files and not pipes, which a child that the executable leaves behind would hold open.
        with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
            if status := self._wait(verb, request, output, errors):
                said = _tail(errors) or _tail(output) or "it printed nothing"
                raise SchedulerError(f"{self._subject(verb)} exited with status {status}: {said}")
            if output.seek(0, os.SEEK_END) > LARGEST_ANSWER:
                raise SchedulerError(f"{self._subject(verb)} printed more than {LARGEST_ANSWER // 2**20} MiB.")
            output.seek(0)
            if answer := output.read().decode("utf-8-sig", "replace").strip():
                return answer.encode()
        raise SchedulerError(f"{self._subject(verb)} printed no answer.")

    def _wait(self, verb: str, request: bytes, output: IO[bytes], errors: IO[bytes]) -> int:
        try:
            child = subprocess.Popen(self._argv, stdin=subprocess.PIPE, stdout=output, stderr=errors, process_group=0)
        except OSError as error:
            raise InputError(f"Cannot run gpufleet_scheduler_command {self._argv[0]}: {error.strerror}.") from None
        with child:
            try:
                child.communicate(request + b"\n", self._timeout)
            except subprocess.TimeoutExpired:
                raise SchedulerError(f"{self._subject(verb)} gave no answer in {self._timeout:g} s.") from None
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
        return child.returncode

    def _subject(self, verb: str) -> str:
        # Its arguments may hold a secret.
        return f"The scheduler command's {verb} ({self._argv[0]})"


def _errors(asked: Collection[str], answered: Collection[str], errors: Mapping[str, str]) -> dict[str, str]:
    """The cause for each node that failed. To leave a node out is to fail it."""
    silent = {node: f"The scheduler command said nothing of {node}." for node in asked if node not in answered}
    return silent | {node: errors[node] for node in asked if node in errors}


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - QUOTED_BYTES, 0))
    return file.read().decode(errors="replace").strip()
