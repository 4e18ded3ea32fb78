"""What the fleet can carry, counted in physical GPUs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from .evidence import BMC
from .faults.model import Scope, Severity
from .incident import Fault
from .records import HostRecord
from .states import IN_SERVICE, State
from .work import WorkClass, Workload

_GPU_WORK = (
    WorkClass.INFERENCE,
    WorkClass.CHECKPOINTABLE,
    WorkClass.DISTRIBUTED,
    WorkClass.INTERACTIVE,
    WorkClass.BATCH,
)
_HURT_BY = {
    Scope.GPU: _GPU_WORK,
    Scope.HOST: _GPU_WORK,
    Scope.NETWORK: (WorkClass.DISTRIBUTED,),
    Scope.STORAGE: (WorkClass.CHECKPOINTABLE, WorkClass.DISTRIBUTED),
}


@dataclass(frozen=True, slots=True)
class Capacity:
    total_gpus: int
    healthy_gpus: int
    demand_gpus: float
    spare_gpus: float
    reservation_ratio: float | None
    free_hosts: int
    """Healthy hosts with every GPU free: the room for jobs that need a whole host."""

    def __str__(self) -> str:
        return (
            f"{self.healthy_gpus} of {self.total_gpus} GPUs healthy, {self.spare_gpus:g} spare, "
            f"{self.free_hosts} whole host{'' if self.free_hosts == 1 else 's'} free"
        )


def measure(hosts: Iterable[HostRecord], demand: float | None = None) -> Capacity:
    """Demand is what runs now, on healthy hosts or not, unless it is given."""
    total, healthy, free, used = 0, 0, 0, 0.0
    for host in hosts:
        if not host.gpus:
            continue
        if host.state in IN_SERVICE and not host.closed:
            healthy += host.gpus
            free += not host.used_gpus
        elif host.state is State.RETIRED:
            continue
        else:
            healthy += _beside_excluded(host)
        total += host.gpus
        used += host.used_gpus
    demand = used if demand is None else demand
    return Capacity(
        total_gpus=total,
        healthy_gpus=healthy,
        demand_gpus=demand,
        spare_gpus=max(0, healthy - demand),
        reservation_ratio=demand / healthy if healthy else None,
        free_hosts=free,
    )


def _beside_excluded(host: HostRecord) -> int:
    """The GPUs that work on while only the faulty ones are out."""
    incident = host.incident
    if incident is None or incident.excluded_at is None or incident.whole_host or host.closed:
        return 0
    return host.gpus - len(incident.excluded) if host.state is State.QUARANTINED else 0


def impairments(host: HostRecord) -> list[Fault]:
    """A BMC's warning is none: it may be for a spare power supply or a full event log, on every host at once."""
    return [f for f in host.faults.values() if f.severity is not Severity.INFO and (f.probe != BMC or f.confirmed)]


def is_sound(host: HostRecord) -> bool:
    return host.state in IN_SERVICE and not impairments(host)


def fit_for(host: HostRecord) -> list[WorkClass]:
    """The classes of work that its hardware can serve: one bad NIC still leaves a host fit for single-host jobs."""
    if host.silent:
        return []
    hurt = {kind for fault in impairments(host) for kind in _HURT_BY[fault.scope]}
    return [kind for kind in _GPU_WORK if kind not in hurt and (not host.accepts or kind in host.accepts)]


class Room:
    """Free GPUs, less those promised to work that this pass moves."""

    def __init__(self, hosts: Iterable[HostRecord], impaired: Collection[str]) -> None:
        self._open = [host for host in hosts if host.state in IN_SERVICE and not host.closed]
        self._free = {host.name: host.gpus - host.used_gpus for host in self._open}
        self._impaired = frozenset(impaired)
        self._promised: set[tuple[str, str]] = set()

    def destinations(self, source: HostRecord, workload: Workload) -> list[HostRecord]:
        kind = workload.kind if workload.kind in _GPU_WORK else WorkClass.BATCH
        return [
            host
            for host in self._open
            if (host.model, host.zone) == (source.model, source.zone)
            and host.name != source.name
            and self._impaired.isdisjoint(host.domains)
            and kind in fit_for(host)
        ]

    def take(self, source: HostRecord, workload: Workload) -> bool:
        """Promise the workload one host of the same GPU model and zone, the fullest that it fits on."""
        if not workload.gpus or (source.name, workload.id) in self._promised:
            return True
        fits = [host.name for host in self.destinations(source, workload) if self._free[host.name] >= workload.gpus]
        if fits:
            self._free[min(fits, key=self._free.__getitem__)] -= workload.gpus
            self._promised.add((source.name, workload.id))
        return bool(fits)
