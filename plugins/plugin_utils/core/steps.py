"""What a plan asks of the roles, what it holds back, and what the roles report."""

from dataclasses import dataclass, field
from enum import StrEnum

from .work import Workload


class Task(StrEnum):
    CORDON = "cordon"
    EXCLUDE = "exclude"
    EVACUATE = "evacuate"
    VERIFY_CHECKPOINT = "verify_checkpoint"
    STOP_PROCESSES = "stop_processes"
    ASK = "ask"
    SAVE_LOGS = "save_logs"
    RESET_GPU = "reset_gpu"
    REBOOT = "reboot"
    POWER_CYCLE = "power_cycle"
    REPROVISION = "reprovision"
    MIGRATE = "migrate"
    SERVICE = "service"
    POLL = "poll"
    CHECK_TOOLS = "check_tools"
    VALIDATE = "validate"
    BURN_IN = "burn_in"
    CROSS_HOST = "cross_host"
    CANARY = "canary"
    PREFLIGHT = "preflight"
    RESTORE = "restore"


class Verb(StrEnum):
    """The moves of an evacuation."""

    PAUSE_ADMISSIONS = "pause_admissions"
    NOTIFY = "notify"
    REPLACE = "replace"
    CHECKPOINT = "checkpoint"
    VERIFY = "verify"
    EVICT = "evict"
    INTERRUPT = "interrupt"
    FORCE = "force"
    TIDY = "tidy"
    RESUME_ADMISSIONS = "resume_admissions"


@dataclass(frozen=True, slots=True)
class Move:
    verb: Verb
    workload: Workload | None = None
    text: str = ""
    """The message to an owner, the token of a checkpoint, or the node to tidy if it is not this host's."""
    peer: str = ""
    """The other host that reads a checkpoint."""
    avoid: tuple[str, ...] = ()
    """The hosts on which the work should not start again."""


@dataclass(frozen=True, slots=True)
class Step:
    host: str
    task: Task
    reason: str
    moves: tuple[Move, ...] = ()
    tests: tuple[str, ...] = ()
    devices: tuple[str, ...] = ()
    """The UUIDs of the GPUs to reset, or to exclude."""
    peers: tuple[str, ...] = ()
    """Known-good idle hosts to test against, nearest first."""
    run: str = ""
    """The id of a burn-in."""
    undo: bool = False
    """Stop the burn-in, take the GPUs back in, or end the probation."""


@dataclass(frozen=True, slots=True)
class Hold:
    """Why a host goes no further. It ends at a time, or names whom it waits for."""

    host: str
    code: str
    reason: str
    until: float | None = None
    waits_for: str = ""


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    ERROR = "error"  # The test did not run, or did not finish.


@dataclass(frozen=True, slots=True)
class Result:
    test: str
    verdict: Verdict
    detail: str = ""
    device: str = ""
    metrics: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Report:
    """What came of a step."""

    task: Task
    claimed_at: float
    """When the step passed the gate. A report from before the present repair or validation is ignored."""
    error: str = ""
    detail: str = ""
    """The folder of the saved logs, a provider's handle, or the id of a burn-in."""
    note: str = ""
    """Something for the event log."""
    finished: bool = True
    """False for a repair that has only been started."""
    untouched: bool = False
    """For a repair that failed: the host refused it before it changed anything."""
    move: Move | None = None
    results: tuple[Result, ...] = ()
