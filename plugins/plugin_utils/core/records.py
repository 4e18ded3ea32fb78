"""What the store remembers. These classes are its format: a change needs a default, or a migration."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from .actions import Action, Role
from .faults.model import Gpu, Scope, Severity, Tenant
from .states import State
from .steps import Hold, Result, Step, Task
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
    """It happened before gpufleet knew the host, or before the host's last boot."""
    confirmed: bool = False
    """It calls for quarantine."""
    clear_since: float | None = None
    domains: tuple[str, ...] = ()
    """The dependencies and recent changes that could have caused it."""
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        what = self.name if self.xid is None else f"Xid {self.xid}"
        return f"{what} on {self.device}" if self.device else what


def labels(faults: Iterable[Fault]) -> str:
    """An event and the condition that confirms it have one label, which is named once."""
    return ", ".join(dict.fromkeys(fault.label for fault in faults))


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
    number: int
    opened_at: float
    causes: dict[str, Fault] = field(default_factory=dict)
    """Every fault that has called for quarantine, also those since cleared."""
    held_by: str = ""
    """The person who quarantined the host by hand, and must release it."""
    quarantined_at: float | None = None
    unattended: bool = False
    """No person asked for the quarantine, so it counts towards the cap."""
    counted: bool = False
    """The breaker has seen it."""
    blocked_at: float | None = None
    owns_block: bool = False
    conflict: bool = False
    """A person opened the node while it was in quarantine."""
    work: tuple[Workload, ...] = ()
    departures: dict[str, Departure] = field(default_factory=dict)
    draining: bool = False
    """Work is being moved."""
    wants_room: bool = False
    paused_admissions: bool = False
    untidy: bool = False
    requests: list[Request] = field(default_factory=list)
    requests_made: int = 0
    denied_by: str = ""
    """Who denied its last repair. Until one is approved, nothing disruptive runs unattended."""
    emergency: Emergency | None = None
    logs: str = ""
    logs_at: float | None = None
    logs_error: str = ""
    validation: Validation | None = None
    new_hardware: bool = False
    batch: str = ""
    burn_in_for: float | None = None
    """Fixed when it is asked for or starts, since the sweeps that follow it may have another policy."""
    burning: str = ""
    """The id of the burn-in that may be running on the host."""
    burning_since: float = 0
    failed_burn_ins: int = 0
    missing_tools: str | None = None
    work_kinds: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    """The GPUs that the site's hook may have taken out."""
    excluded_at: float | None = None
    was_closed: bool = False
    """Someone else had closed the node before its quarantine."""
    block_error: str = ""
    """Why its block could not be placed, or removed."""
    stopped: dict[str, Departure] = field(default_factory=dict)
    """The GPU processes that were interrupted, by user and name."""
    stuck_since: dict[str, float] = field(default_factory=dict)
    whole_host: bool = False
    """Excluding its GPUs is no longer enough."""
    restricted: bool = False
    """The node may be limited to low-priority work, or hold what a canary left."""
    restored_at: float | None = None
    paged: list[str] = field(default_factory=list)


@dataclass(slots=True)
class HostRecord:
    name: str
    state: State = State.ELIGIBLE
    since: float = 0
    pool: str = ""
    zone: str = ""
    domains: tuple[str, ...] = ()
    accepts: tuple[str, ...] = ()
    model: str = ""
    gpus: int = 0
    used_gpus: float = 0
    """Reserved in the scheduler."""
    owners: tuple[str, ...] = ()
    active_gpus: int = 0
    """Held by a process."""
    closed: bool = False
    scheduler: str = "none"
    runs_control: bool = False
    boot_id: str = ""
    swept_at: float = 0
    reached_at: float | None = None
    silent: bool = False
    unknown: dict[str, str] = field(default_factory=dict)
    """What could not be checked at the last sweep, and why."""
    faults: dict[str, Fault] = field(default_factory=dict)
    incident: Incident | None = None
    incidents: int = 0
    quarantines: tuple[float, ...] = ()
    """When each recent quarantine began."""
    attempts: list[Attempt] = field(default_factory=list)
    speeds: dict[str, float] = field(default_factory=dict)
    """Its last passing figure for each metric, for the fleet median."""
    batch: str = ""
    """The last burn-in that a person asked for."""
    silenced: dict[str, float] = field(default_factory=dict)
    """Until when each fault class or `xid_N` is ignored."""
    steps: list[Step] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)

    @property
    def live_faults(self) -> list[Fault]:
        """Those that call for quarantine and have not been seen to clear."""
        return [fault for fault in self.faults.values() if fault.confirmed and fault.clear_since is None]

    @property
    def open_requests(self) -> list[Request]:
        return [request for request in self.incident.requests if request.answer is None] if self.incident else []


@dataclass(slots=True)
class Memory:
    """The bulky part of a host's record. It is loaded only for the hosts that a pass has evidence on."""

    first_examined_at: float | None = None
    baseline: dict[str, Any] = field(default_factory=dict)
    gpus: tuple[Gpu, ...] = ()
    tenants: tuple[Tenant, ...] | None = None
    versions: dict[str, str] = field(default_factory=dict)
    identity: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    changes: dict[str, float] = field(default_factory=dict)
    agent: str = ""
    """The scheduler's daemon that runs on the host."""
    previous_boot_id: str = ""
    speeds: dict[str, list[float]] = field(default_factory=dict)
    """The last few passing figures, by device and metric."""


@dataclass(slots=True)
class SharedIncident:
    fault: str
    domain: str
    hosts: list[str]
    opened_at: float


@dataclass(slots=True)
class Stop:
    """A pause, or an open breaker."""

    by: str
    at: float
    reason: str


@dataclass(slots=True)
class Review:
    host: str
    emergency: Emergency


@dataclass(slots=True)
class FleetRecord:
    breaker: Stop | None = None
    onsets: dict[str, float] = field(default_factory=dict)
    """When each host lately gained a fault that calls for repair."""
    pause: Stop | None = None
    shared: list[SharedIncident] = field(default_factory=list)
    over_cap: bool = False
    reviews: list[Review] = field(default_factory=list)
    approvers: dict[Role, tuple[str, ...]] = field(default_factory=dict)
    gpu_hour_cost: float = 0
    sampled_at: float | None = None


@dataclass(slots=True)
class Records:
    hosts: dict[str, HostRecord] = field(default_factory=dict)
    memories: dict[str, Memory] = field(default_factory=dict)
    fleet: FleetRecord = field(default_factory=FleetRecord)

    def absorb(self, changed: "Records") -> None:
        self.hosts.update(changed.hosts)
        self.memories.update(changed.memories)
        self.fleet = changed.fleet


@dataclass(frozen=True, slots=True)
class Event:
    """One line of the append-only log."""

    at: float
    kind: str
    summary: str
    host: str = ""
    incident: int | None = None
    actor: str = "gpufleet"
    data: dict[str, Any] = field(default_factory=dict)
