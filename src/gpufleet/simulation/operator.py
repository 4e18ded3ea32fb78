"""A simulated person on call, who says yes to everything after a fixed delay."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders, Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import FleetRecord, HostRecord, Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import State

from .world import Host


@dataclass
class Operator:
    delay: float | None

    def timers(self, record: HostRecord, fleet: FleetRecord) -> Iterator[float]:
        if self.delay is not None:
            asked = [record.since, *(request.opened_at for request in record.open_requests)]
            yield from (at + self.delay for at in asked if record.open_requests or _is_stuck(record))
            yield fleet.breaker.at + self.delay if fleet.breaker else 0

    def act(
        self,
        records: Records,
        troubled: list[str],
        hosts: Mapping[str, Host],
        now: float,
        absorb: Callable[[Plan], Plan],
    ) -> list[str]:
        """Returns the hosts that it gave an order about."""
        if self.delay is None:
            return []
        orders, noticed = Orders(records, now, Person("operator")), now - self.delay
        orders.fleet.approvers = {}
        if records.fleet.breaker and records.fleet.breaker.at <= noticed:
            orders.reset_breaker("after a look")
        for record in map(records.hosts.__getitem__, troubled):
            for request in (request for request in record.open_requests if request.opened_at <= noticed):
                orders.answer(record.name, None, True, number=request.number)
            if _is_stuck(record) and record.since <= noticed and not hosts[record.name].defects:
                orders.serviced(record.name, "found and mended the fault")
        return list(absorb(orders.plan).records.hosts)


def _is_stuck(record: HostRecord) -> bool:
    return record.state is State.AWAITING_APPROVAL and any(hold.code == "investigate" for hold in record.holds)
