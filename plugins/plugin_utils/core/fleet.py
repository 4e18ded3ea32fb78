"""The fleet as one host's decision sees it. Every count is over the store, not over the hosts in this pass."""

from collections.abc import Iterable
from functools import cached_property

from .capacity import Capacity, Room, measure
from .draft import Draft
from .evidence import SCHEDULER
from .policy import Policy
from .records import HostRecord
from .states import State
from .values import DAY, MINUTE
from .work import work_key

# A host that no sweep has asked about for this long has left the fleet, and no longer widens its limits.
GONE_AFTER = DAY
SAMPLE_EVERY = 5 * MINUTE


def members(hosts: Iterable[HostRecord], now: float) -> list[HostRecord]:
    """The hosts that limits are a share of."""
    since, retired = now - GONE_AFTER, State.RETIRED
    return [h for h in hosts if h.swept_at > since and h.gpus and h.state is not retired and h.left_at is None]


class Fleet:
    def __init__(self, draft: Draft, policy: Policy) -> None:
        self.draft = draft
        self.record = draft.fleet
        self.policy = policy
        self._capacities: dict[tuple[str, str | None], Capacity] = {}

    @cached_property
    def members(self) -> list[HostRecord]:
        return members(self.draft.hosts.values(), self.draft.now)

    @cached_property
    def open(self) -> list[HostRecord]:
        """Those with a fault or an incident, as they were when their evidence had been taken in."""
        return self.draft.open_hosts()

    @cached_property
    def troubled(self) -> list[HostRecord]:
        """The same, less those that have left the fleet."""
        hosts = (self.draft.hosts[host.name] for host in self.open)
        return [host for host in hosts if host.left_at is None]

    @cached_property
    def scheduler_answers(self) -> bool:
        """For most hosts, so that its silence about one is that node's own."""
        return 2 * sum(SCHEDULER in host.unknown for host in self.members) <= len(self.members)

    @cached_property
    def quarantined_unattended(self) -> set[str]:
        """A host that was signed off counts until its block is gone, and one that left the fleet does not count."""
        return {
            host.name
            for host in self.troubled
            if (incident := host.incident)
            and incident.unattended
            and host.swept_at > self.draft.now - GONE_AFTER
            and incident.restored_at is None
            and host.state is not State.RETIRED
        }

    @cached_property
    def slots(self) -> dict[str, str]:
        """The pool of each host that holds a repair slot, or is promised one by this pass."""
        return {host.name: host.pool for host in self.troubled if host.holds_a_slot(self.draft.now)}

    @cached_property
    def room(self) -> Room:
        room = Room(self.members, [shared.domain for shared in self.record.shared])
        # A gate decides for one host, and must not promise it the GPUs that another's checkpoint is heading for.
        for host in self.troubled:
            if host.state is State.EVACUATING and (incident := host.incident):
                asked = {key for key, departure in incident.departures.items() if departure.token}
                for workload in (workload for workload in incident.work if work_key(workload) in asked):
                    room.take(host, workload)
        return room

    def capacity(self, model: str, zone: str | None = None) -> Capacity:
        if (model, zone) not in self._capacities:
            alike = (host for host in self.members if host.model == model and zone in (None, host.zone))
            self._capacities[model, zone] = measure(alike)
        return self._capacities[model, zone]

    def sample_capacity(self) -> None:
        """For the scorecard's figures over time."""
        changed = any(
            event.data.get("state") in (State.QUARANTINED, State.ELIGIBLE) for event in self.draft.plan.events
        )
        if changed or self.record.sampled_at is None or self.draft.now >= self.record.sampled_at + SAMPLE_EVERY:
            self.record.sampled_at, now = self.draft.now, measure(self.members)
            active = sum(host.active_gpus for host in self.members)
            gpus = {"total": now.total_gpus, "healthy": now.healthy_gpus, "reserved": now.demand_gpus, "active": active}
            self.draft.log("capacity", f"{now}.", **gpus)

    @cached_property
    def last_contact(self) -> float:
        """When the controller last reached another machine, or 0 while most of the fleet is silent."""
        others = [host for host in self.members if not host.runs_control]
        if 2 * sum(host.silent for host in others) > len(others):
            return 0
        return max((host.reached_at or 0 for host in others if not host.silent), default=0)
