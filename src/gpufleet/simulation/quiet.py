"""What a sweep would do for the hosts that the simulation skips, without a look at each of them every minute."""

from collections.abc import Iterable, Mapping

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.fleet import GONE_AFTER
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import HostRecord
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import IN_SERVICE

from .world import Host


class Contact:
    """A sweep of a host on which nothing changed moves only the times at which it was asked and answered."""

    def __init__(self, records: Mapping[str, HostRecord]) -> None:
        self._records, self._all_at = records, 0.0

    def renew(self, troubled: Iterable[str], now: float) -> None:
        """A healthy host only has to stay in the fleet, and one is witness enough that the network is up."""
        witness = next((name for name, record in self._records.items() if not record.silent), None)
        names = [*troubled, witness] if witness else troubled
        if now >= self._all_at + GONE_AFTER / 2:
            names, self._all_at = self._records, now
        for record in map(self._records.__getitem__, names):
            record.swept_at = now
            record.reached_at = record.reached_at if record.silent else now


class Demand:
    """The GPUs that no scripted job takes fill the hosts in service from the last one down, as far as an edge."""

    def __init__(self, gpus: int, hosts: Mapping[str, Host], records: Mapping[str, HostRecord]) -> None:
        self._hosts, self._records, self._names = hosts, records, list(hosts)[::-1]
        self._places = {name: place for place, name in enumerate(self._names)}
        self._taken = dict.fromkeys(hosts, 0.0)
        self._left, self._edge = float(gpus), 0

    def pack(self, changed: Iterable[str]) -> None:
        """`changed` are the hosts whose record or jobs have changed since the last time."""
        for name in changed:
            self._give(name, self._room(name) if self._places[name] < self._edge else 0)
        self._give(self._names[self._edge], 0)
        while self._left < 0 and self._edge:
            self._edge -= 1
            self._give(self._names[self._edge], 0)
        while True:
            name = self._names[self._edge]
            self._give(name, min(self._room(name), max(0, self._left)))
            if self._left <= 0 or self._edge == len(self._names) - 1:
                return
            self._edge += 1

    def _room(self, name: str) -> int:
        return self._records[name].gpus if self._records[name].state in IN_SERVICE else 0

    def _give(self, name: str, gpus: float) -> None:
        if jobs := self._hosts[name].jobs:
            gpus = sum(job.workload.gpus for job in jobs)
        else:
            self._records[name].used_gpus = gpus
        self._left += self._taken[name] - gpus
        self._taken[name] = gpus
