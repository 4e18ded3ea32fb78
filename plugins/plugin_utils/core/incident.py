"""What the store remembers of one host's trouble. Like those in `records`, these classes are its format."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .actions import Action
from .faults.model import Scope, Severity
from .steps import Result, Task
from .work import Workload


@dataclass(slots=True)
class Fault:
    """A signal, followed over time."""

    name: str
    summary: str
    probe: str
    severity: Severity
    scope: Scope
    first_seen: float
    last_seen: float
    seen_since: float
    """The start of a condition's unbroken run, or when an event was last noticed."""
    action: Action | None = None
    device: str = ""
    xid: int | None = None
    event: bool = False
    count: int = 1
    old: bool = False
    """It happened too long ago to say anything of the host's present health."""
    restarted: bool = False
    """A restart that gpufleet did not order has done its repair. The host has yet to prove that."""
    confirmed: bool = False
    """It calls for quarantine."""
    clear_since: float | None = None
    domains: tuple[str, ...] = ()
    """The dependencies and recent changes that could have caused it."""
    details: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def declared(
        cls, name: str, summary: str, probe: str, severity: Severity, at: float, action: Action | None = None
    ) -> "Fault":
        """One that no probe saw, and no policy or silence changes."""
        return cls(name, summary, probe, severity, Scope.HOST, at, at, at, action, event=True, confirmed=True)

    @property
    def policy_name(self) -> str:
        """The narrowest name by which a consent or a silence can mean it."""
        return self.name if self.xid is None else f"xid_{self.xid}"

    @property
    def label(self) -> str:
        what = self.name if self.xid is None else f"Xid {self.xid}"
        return f"{what} on {self.device}" if self.device else what

    @property
    def needs_repair(self) -> bool:
        return self.action is not None and not self.restarted


def labels(faults: Iterable[Fault]) -> str:
    """An event and the condition that confirms it have one label, which is named once."""
    return ", ".join(dict.fromkeys(fault.label for fault in faults))


def summaries(faults: Iterable[Fault]) -> str:
    return " ".join(dict.fromkeys(fault.summary for fault in faults))


@dataclass(slots=True)
class Answer:
    approved: bool
    by: str
    at: float
    note: str = ""


@dataclass(slots=True)
class Request:
    """A question to a person, and in time its answer."""

    number: int
    action: Action
    opened_at: float
    owner: str = ""
    """For `interrupt`: whose work it is."""
    scope: tuple[str, ...] = ()
    """For `interrupt`: the work that would be lost."""
    force: bool = False
    """For `interrupt`: it would override a disruption budget, or delete work that does not stop."""
    quiet: bool = False
    """One page about the whole fleet speaks for it."""
    brief: dict[str, str] = field(default_factory=dict)
    possible: bool = False
    """Nothing but the answer holds the action back."""
    possible_at: float | None = None
    """When an approval's clock started."""
    answer: Answer | None = None
    deferred_at: float | None = None

    @property
    def approved(self) -> bool:
        return self.answer is not None and self.answer.approved

    @property
    def denied(self) -> bool:
        return self.answer is not None and not self.answer.approved


@dataclass(slots=True)
class Departure:
    """How far one workload has got in leaving."""

    since: float
    notified: bool = False
    asked_at: float | None = None
    """When a checkpoint or a replacement was last asked for."""
    token: str = ""
    checkpoint_asked: bool = False
    verified_at: float | None = None
    interrupted_at: float | None = None
    forced: bool = False
    told_to_stop_at: float | None = None
    obstacle: str = ""
    refused: bool = False
    """The scheduler would not remove it."""


@dataclass(slots=True)
class Attempt:
    """One repair. While it is unfinished and before its deadline, it holds a repair slot."""

    action: Action
    incident: int
    started_at: float
    deadline: float | None
    boot_id: str
    installation: str = ""
    devices: tuple[str, ...] = ()
    """The PCI addresses of the GPUs that a reset is for."""
    sent: bool = False
    handle: str = ""
    """What a site's provider needs in order to poll."""
    done_at: float | None = None
    """When its provider said that it was done. The host has yet to show it."""
    finished_at: float | None = None
    failure: str = ""
    untouched: bool = False
    """The host refused it before it changed anything."""
    blamed: tuple[str, ...] = ()
    """The UUIDs of the GPUs whose faults called for it."""


@dataclass(slots=True)
class Validation:
    since: float
    boot_id: str
    restarts: int = 0
    results: dict[Task, tuple[Result, ...]] = field(default_factory=dict)
    runs: int = 0
    remeasured: list[Task] = field(default_factory=list)
    passed_at: float | None = None
    canary_until: float | None = None


@dataclass(slots=True)
class Emergency:
    by: str
    at: float
    accepted_loss: str
    scope: tuple[str, ...]


@dataclass(slots=True)
class Incident:
    """From a host's first sign of trouble until it is eligible again. The fields follow that way."""

    number: int
    opened_at: float
    causes: dict[str, Fault] = field(default_factory=dict)
    """Every fault that has called for quarantine, also those since cleared."""
    counted: bool = False
    """The breaker has seen it."""
    forgotten: bool = False
    """A person has said that the host is gone, so its record may be pruned."""
    missed_at: float | None = None
    """When a pass first noticed that no sweep asks about the host any more."""
    tested_for: tuple[str, ...] = ()
    """The faults for which the host was tested while it was only suspect."""

    # People
    requests: list[Request] = field(default_factory=list)
    requests_made: int = 0
    held_by: str = ""
    """The person who quarantined the host by hand, and must release it."""
    denied_by: str = ""
    """Who denied its last repair. Until one is approved, nothing disruptive runs unattended."""
    emergency: Emergency | None = None
    paged: list[str] = field(default_factory=list)
    stuck_since: dict[str, float] = field(default_factory=dict)

    # Quarantine
    quarantined_at: float | None = None
    unattended: bool = False
    """No person asked for the quarantine, so it counts towards the cap."""
    was_closed: bool = False
    """Someone else had closed the node before its quarantine."""
    excluded: tuple[str, ...] = ()
    """The GPUs that the site's hook may have taken out."""
    excluded_at: float | None = None
    whole_host: bool = False
    """Excluding its GPUs is no longer enough."""
    blocked_at: float | None = None
    owns_block: bool = False
    block_error: str = ""
    """Why its block could not be placed, or removed."""
    conflict: bool = False
    """A person opened the node while it was in quarantine."""

    # Evacuation
    work: tuple[Workload, ...] = ()
    work_kinds: tuple[str, ...] = ()
    departures: dict[str, Departure] = field(default_factory=dict)
    stopped: dict[str, Departure] = field(default_factory=dict)
    """The GPU processes that were interrupted, by user and name."""
    draining: bool = False
    """Work is being moved."""
    wants_room: bool = False
    paused_admissions: bool = False
    paused_queues: tuple[str, ...] = ()
    untidy: bool = False
    """Spare replicas or checkpoint requests may be left."""
    avoids_until: float = 0
    """Until when the jobs that it requeued keep off the hosts under a shared incident's dependency."""
    node_name: str = ""
    cluster: str = ""
    """Where those changes were made, for another host's sweep to undo them."""

    # Repair
    logs: str = ""
    logs_at: float | None = None
    logs_error: str = ""
    logs_caught_up: bool = False
    """The logs of a boot that ended unseen were asked for afterwards."""
    missing_tools: str | None = None
    tools_at: float = 0
    afresh_at: float = 0
    """When a person's swap of a GPU started its ladder again."""

    # Validation and return
    validation: Validation | None = None
    new_hardware: bool = False
    batch: str = ""
    burn_in_for: float | None = None
    """Fixed when it is asked for or starts, since the sweeps that follow it may have another policy."""
    burning: str = ""
    """The id of the burn-in that may be running on the host."""
    burning_since: float = 0
    failed_burn_ins: int = 0
    restricted: bool = False
    """The node may be limited to low-priority work, or hold what a canary left."""
    restored_at: float | None = None

    def page_anew(self) -> None:
        """Whoever was paged has since seen the host repaired or changed, and no longer looks at it."""
        self.paged = [code for code in self.paged if code not in ("service", "investigate", "untested")]
