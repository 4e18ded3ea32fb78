"""The shell around the pure core: it asks the scheduler, and runs `decide` against the store."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

from .awx import require_lasting_disk
from .core.draft import Plan
from .core.errors import SchedulerError
from .core.evidence import Evidence
from .core.plan import decide
from .core.policy import Policy, agreed
from .core.records import Event
from .core.work import NodeView
from .schedulers import connect
from .schedulers.base import Scheduler
from .store.store import Store


class Pass:
    def __init__(
        self,
        policies: Mapping[str, Policy],
        check_mode: bool = False,
        overrides: Mapping[str, Any] | None = None,
        on_plan: Callable[[Plan, Collection[str]], None] = lambda plan, hosts: None,
    ) -> None:
        self.policies = policies
        self.store = Store(agreed(policies).store.get_secret_value(), read_only=check_mode)
        if not check_mode:
            require_lasting_disk(policies.values(), self.store.location)
        self.events: list[Event] = []
        self._overrides = dict(overrides or {})
        self._on_plan = on_plan
        self._schedulers: dict[int, Scheduler] = {}
        self._connections: dict[Hashable, Scheduler] = {}

    def node_name(self, host: str) -> str:
        return self.policies[host].node_name or host

    def scheduler(self, host: str) -> Scheduler:
        policy = self.policies[host]
        if id(policy) not in self._schedulers:
            if (key := policy.scheduler_key) not in self._connections:
                self._connections[key] = connect(policy)
            self._schedulers[id(policy)] = self._connections[key]
        return self._schedulers[id(policy)]

    def by_scheduler(self, hosts: Iterable[str]) -> dict[Scheduler, list[str]]:
        groups: dict[Scheduler, list[str]] = defaultdict(list)
        for host in hosts:
            groups[self.scheduler(host)].append(host)
        return groups

    def decide(self, evidence: Mapping[str, Evidence]) -> Plan:
        """The scheduler is asked last, so that its word on what runs there is the freshest that a gate can have."""
        for host, node in self._survey(evidence).items():
            evidence[host].node, evidence[host].overrides = node, self._overrides
        plan = self.store.change(lambda records, now: decide(evidence, records, self.policies, now), memories=evidence)
        self.events += plan.events
        self._on_plan(plan, evidence)
        return plan

    def _survey(self, hosts: Collection[str]) -> dict[str, NodeView]:
        views = {}
        for scheduler, group in self.by_scheduler(hosts).items():
            try:
                nodes = scheduler.survey([self.node_name(host) for host in group])
                views.update({host: nodes[self.node_name(host)] for host in group})
            except SchedulerError as error:
                views.update(dict.fromkeys(group, NodeView(time.time(), error=str(error))))
        return views
