"""What the store remembers. These classes are its format: a change needs a default, or a migration."""

from dataclasses import dataclass, field
from typing import Any

from .actions import Role
from .evidence import BMC
from .faults.model import Gpu, Tenant
from .incident import Attempt, Emergency, Fault, Incident, Request
from .states import State
from .steps import Hold, Step
from .values import DAY

# How long a repair or a quarantine counts against a host.
REPAIR_MEMORY = 7 * DAY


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
    bmc_at: float | None = None
    """When its BMC was last asked."""
    left_at: float | None = None
    """When it was found to have left the fleet. Its incident rests until a sweep asks about it again."""
    silent: bool = False
    unknown: dict[str, str] = field(default_factory=dict)
    """What could not be checked at the last sweep, and why."""
    faults: dict[str, Fault] = field(default_factory=dict)
    incident: Incident | None = None
    incidents: int = 0
    quarantines: tuple[float, ...] = ()
    """When each recent quarantine began."""
    attempts: list[Attempt] = field(default_factory=list)
    swapped_at: float = 0
    """When a GPU was last replaced."""
    speeds: dict[str, float] = field(default_factory=dict)
    """Its last passing figure for each metric, for the fleet median."""
    batch: str = ""
    """The last burn-in that a person asked for."""
    silenced: dict[str, float] = field(default_factory=dict)
    """Until when each fault class or `xid_N` is ignored."""
    forgiven: tuple[str, ...] = ()
    """The stamps of the pre-flight misses that a person has dealt with. Their files stay on the host."""
    waived_in: str = ""
    """The last boot in which a person released it, or silenced a fault."""
    failed_gpus: dict[str, str] = field(default_factory=dict)
    """By UUID, a test that the GPU has failed and not passed since."""
    accepted_gpus: tuple[str, ...] = ()
    """The UUIDs of the GPUs that a person accepted although they had failed before."""
    steps: list[Step] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)

    @property
    def is_open(self) -> bool:
        return bool(self.incident or self.faults)

    @property
    def live_faults(self) -> list[Fault]:
        """Those that call for quarantine and have not been seen to clear."""
        return [fault for fault in self.faults.values() if fault.confirmed and fault.clear_since is None]

    @property
    def unchecked(self) -> dict[str, str]:
        """What is unknown and bears on its work. A BMC that is down stops no job and no test."""
        return {probe: why for probe, why in self.unknown.items() if probe != BMC}

    @property
    def is_idle(self) -> bool:
        """Known to be so. A job's GPUs look idle until it opens them, so what the scheduler has reserved counts."""
        return not (self.used_gpus or self.active_gpus or self.unchecked)

    def set_unknown(self, source: str, why: str) -> None:
        """Without a reason, the source has answered."""
        others = {probe: reason for probe, reason in self.unknown.items() if probe != source}
        self.unknown = {**others, source: why} if why else others

    def recent_attempts(self, now: float) -> list[Attempt]:
        """Those of the open incident never age out, so slow approvals cannot stretch it into an endless loop."""
        current = self.incident and self.incident.number
        return [one for one in self.attempts if one.incident == current or one.started_at > now - REPAIR_MEMORY]

    def holds_a_slot(self, now: float) -> bool:
        """Its repair is running. A service has no deadline, and takes no slot."""
        return self.state is State.UNDER_REPAIR and (self.attempts[-1].deadline or 0) > now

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
    control_plane: dict[str, float] = field(default_factory=dict)
    """When each of the scheduler's own daemons was last seen on the host."""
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
    pulled: dict[str, str] = field(default_factory=dict)
    """By UUID, what was wrong with each GPU that left its host after a fault."""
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
    _open: set[str] | None = field(default=None, init=False, repr=False, compare=False)

    def open_hosts(self) -> set[str]:
        """Those with a fault or an incident. They are sought once, and from then on `absorb` keeps track."""
        if self._open is None:
            self._open = {name for name, host in self.hosts.items() if host.is_open}
        return self._open

    def absorb(self, changed: "Records") -> None:
        self._open = (self.open_hosts() - changed.hosts.keys()) | changed.open_hosts()
        self.hosts.update(changed.hosts)
        self.memories.update(changed.memories)
        self.fleet = changed.fleet


@dataclass(slots=True)
class Event:
    """One line of the append-only log. A report makes a year of them, which takes three times as long when frozen."""

    at: float
    kind: str
    summary: str
    host: str = ""
    incident: int | None = None
    actor: str = "gpufleet"
    data: dict[str, Any] = field(default_factory=dict)
