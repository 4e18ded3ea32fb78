"""The words that detection and the decision core share."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ..actions import Action


class Severity(StrEnum):
    INFO = "info"  # Recorded, and no more.
    WARNING = "warning"  # The host is suspect, and stays in service.
    DEGRADED = "degraded"  # Quarantined once the fault has persisted.
    CRITICAL = "critical"  # As degraded, and first in line.

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    @property
    def quarantines(self) -> bool:
        return self in (Severity.DEGRADED, Severity.CRITICAL)


class Scope(StrEnum):
    GPU = "gpu"
    NETWORK = "network"
    STORAGE = "storage"
    HOST = "host"


@dataclass(frozen=True, slots=True)
class FaultClass:
    meaning: str
    severity: Severity
    scope: Scope
    action: Action | None = None
    """The lightest repair that fits. None alerts and repairs nothing."""
    persistence: float = 0
    """Seconds for which a condition must last before it quarantines."""
    physical: bool = False
    """Software cannot cure it (cable, cooling, power, RMA criteria), so it never gets `reprovision`."""
    shared: tuple[str, ...] = ()
    """Kinds of dependency that can cause it on many hosts: switch, rail, subnet, rack, mount, change."""
    tests: tuple[str, ...] = ()
    """What validation must prove after it, on top of the inventory."""
    corrupts: bool = False
    """It loses or changes what is in memory or on disk."""


@dataclass(frozen=True, slots=True)
class Signal:
    """One fault on one device, as one collection saw it."""

    fault: str
    """Its class in the catalogue."""
    summary: str
    """One sentence for a person, with the figures or the log line."""
    probe: str
    """The source whose next answer shows whether the fault has cleared."""
    severity: Severity
    action: Action | None = None
    device: str = ""
    """A name that outlives a reboot and a swap: a PCI address, `mlx5_0/1`, or a path."""
    xid: int | None = None
    event: bool = False
    """It happened, and is reported once. Otherwise it is a condition, reported for as long as it lasts."""
    count: int = 1
    age: float = 0
    """For an event: seconds between its last occurrence and the collection, by the host's monotonic clock."""
    earlier_boot: bool = False
    """For an event: the host has rebooted since."""
    domains: tuple[str, ...] = ()
    """The dependencies of the faulty device, each `kind:name`, such as `switch:leaf-3` or `mount:nfs1:/ckpt`."""
    details: dict[str, Any] = field(default_factory=dict)
    """Evidence to keep: GPU UUID and serial, log lines, counters, follow-on Xids."""


@dataclass(frozen=True, slots=True)
class Gpu:
    pci: str
    uuid: str = ""
    serial: str = ""
    model: str = ""


@dataclass(frozen=True, slots=True)
class Tenant:
    """A process that holds a GPU."""

    pid: int
    started: int
    """In clock ticks since boot, so that a reused pid is another tenant."""
    name: str
    user: str = ""
    gpus: tuple[str, ...] = ()
    """The PCI addresses of the physical GPUs."""
    workload: str = ""
    """The pod's UID or the Slurm job's id, if it runs in one."""
    sharing: str = ""
    """`mig` or `mps`, if that is how it shares a GPU with others."""


@dataclass(slots=True)
class Examination:
    """What one collection says about one host."""

    signals: list[Signal]
    unknown: dict[str, str]
    """Each probe that could not tell, with the reason. Only the others can show that a fault has cleared."""
    absent: dict[str, str]
    """Each probe that found nothing to look at, such as no RDMA adapter, in words."""
    baseline: dict[str, Any]
    """What the next examination compares with, by probe. Plain JSON, and small."""
    boot_id: str
    gpus: tuple[Gpu, ...]
    """The GPUs that the host should have: those seen now, and known ones that have gone missing."""
    tenants: tuple[Tenant, ...] | None
    """Without monitoring daemons. None if the host could not tell."""
    versions: dict[str, str]
    """Driver, kernel and firmware."""
    changes: list[str]
    """What differs from the last examination, in words that are equal on hosts with the same change."""
    control_plane: list[str]
    """The daemons that run a scheduler here."""
