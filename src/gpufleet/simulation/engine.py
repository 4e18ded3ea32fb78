"""The simulated clock, and simulated roles that carry out the plan's steps."""

import math
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ansible_collections.gpufleet.repair.plugins.plugin_utils.bulk import in_bulk
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS, Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import measure
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders, Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.plan import decide
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Event, HostRecord, Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scorecard import scorecard
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import (
    Move,
    Report,
    Result,
    Step,
    Task,
    Verb,
    Verdict,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import FOREVER, MINUTE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass, Workload

from .operator import Operator
from .quiet import Contact, Demand
from .scenario import CHECKPOINTS, Happening, Scenario
from .world import Defect, Host, Job

# A host that is held for one of these can be freed by what happens to another.
_WAITS_ON_OTHERS = frozenset({"slot", "shared", "obstacle", "no_witness"})
_TESTS = (Task.VALIDATE, Task.BURN_IN)
_NOT_SIMULATED = ("reserved_gpu_hours", "active_gpu_hours", "useful_gpu_hours")
_CHECKPOINTING = (WorkClass.CHECKPOINTABLE, WorkClass.DISTRIBUTED)


class Simulation:
    """Time 0 is Monday 00:00 UTC. With `skipping`, only the hosts that can have changed are swept."""

    EPOCH = 4 * 86400

    def __init__(self, scenario: Scenario, skipping: bool = True) -> None:
        self.scenario, self.skipping = scenario, skipping
        self.policies = scenario.policies
        self.hosts = {name: Host(name, scenario.fleet.gpus_per_host) for name in scenario.names}
        self.records, self.now = Records(), float(self.EPOCH)
        self.events: list[Event] = []
        self._script = deque(sorted(scenario.events, key=lambda event: event.at))
        self._operator = Operator(scenario.times.answer)
        self._wakes = dict.fromkeys(self.hosts, self.now)
        self._jobs = 0
        self._numbers = {name: number for number, name in enumerate(self.hosts)}
        self._troubled: dict[str, HostRecord] = {}
        self._changed: set[str] = set()
        self._contact = Contact(self.records.hosts)
        self._demand = Demand(scenario.fleet.demand_gpus, self.hosts, self.records.hosts)

    def run(self) -> dict[str, Any]:
        end = self.EPOCH + self.scenario.until
        while self.now <= end:
            with in_bulk():
                self._minute()
            scripted = self.EPOCH + self._script[0].at if self._script else FOREVER
            soonest = min(scripted, *self._wakes.values(), end + MINUTE) if self.skipping else self.now
            self.now = max(self.now + MINUTE, math.ceil(soonest / MINUTE) * MINUTE)
        actions = (event for event in self.events if event.kind == "action")
        card = scorecard(self.events, end, self.records.fleet.gpu_hour_cost)
        return {
            "actions": [{"at": round(e.at - self.EPOCH), "host": e.host, "action": e.data["action"]} for e in actions],
            "states": {name: record.state for name, record in self.records.hosts.items()},
            "capacity": measure(self.records.hosts.values(), self.scenario.fleet.demand_gpus or None),
            "scorecard": {name: figure for name, figure in card.items() if name not in _NOT_SIMULATED},
        }

    def _minute(self) -> None:
        logged, fleet = len(self.events), self.records.fleet
        due = {name for name, at in self._wakes.items() if at <= self.now} if self.skipping else set(self.hosts)
        while self._script and self.EPOCH + self._script[0].at <= self.now:
            due.update(self._happen(self._script.popleft()))
        due.update(self._operator.act(self.records, self._in_order(self._troubled), self.hosts, self.now, self._absorb))
        troubled = list(self._troubled.values())
        waiting = {record.name for record in troubled if _waits_on_others(record)}
        due |= waiting if fleet.breaker == self.records.fleet.breaker else {record.name for record in troubled}
        self._contact.renew(self._troubled, self.now)
        self._pack_demand()
        self._pass(self._in_order(due))

        for name in due:
            self._set_wake(name)
        after = self.records.fleet
        if (fleet.breaker, fleet.shared) != (after.breaker, after.shared):
            waiting = {record.name for record in troubled}
        elif not any(event.kind in ("state", "move") for event in self.events[logged:]):
            return
        waiting |= {name for name in due if _waits_on_others(self.records.hosts[name])}
        self._wakes.update(dict.fromkeys(waiting, self.now + MINUTE))

    def _in_order(self, names: Iterable[str]) -> list[str]:
        return sorted(names, key=self._numbers.__getitem__)

    def _happen(self, event: Happening) -> Iterable[str]:
        if event.workload:
            self._start(self.hosts[event.host], event.workload, event)
        elif event.xid or event.fault:
            self.hosts[event.host].defects.append(defect := Defect.of(event, self.now))
            self.hosts[event.host].log_xids([defect])
        elif event.reset_breaker or event.host in self.records.hosts:
            orders = Orders(self.records, self.now, Person("operator"))
            orders.fleet.approvers = {}
            with suppress(RefusedError):
                if event.reset_breaker:
                    orders.reset_breaker("as the scenario says")
                else:
                    orders.answer(event.host, event.approve or event.deny, event.approve is not None)
                self._absorb(orders.plan)
        return [event.host] if event.host else []

    def _start(self, host: Host, kind: WorkClass, event: Happening) -> None:
        self._jobs += 1
        self._changed.add(host.name)
        gpus = (0 if kind is WorkClass.STATELESS else host.gpus) if event.gpus is None else event.gpus
        checkpoint = CHECKPOINTS if kind in _CHECKPOINTING else ""
        workload = Workload(
            str(self._jobs), f"job {self._jobs}", kind, "", gpus, self.now - event.ran, checkpoint=checkpoint
        )
        host.jobs.append(Job(workload, FOREVER if event.lasts is None else self.now + event.lasts))

    def _pack_demand(self) -> None:
        if self.scenario.fleet.demand_gpus and self.records.hosts:
            self._demand.pack(self._changed & self.records.hosts.keys())
        self._changed.clear()

    def _pass(self, names: list[str]) -> None:
        """Like the playbook, it takes each kind of step once, in order, and goes on from what that changed."""
        evidence = {}
        for name in names:
            host = self.hosts[name]
            host.expire(self.now)
            evidence[name] = self._look(host, self._finished(host))
        steps = deque(self._decide(evidence).steps)
        self._pack_demand()
        taken = set()
        while steps:
            step = steps.popleft()
            host, identity = (
                self.hosts[step.host],
                (step.host, step.task, step.undo, *(move.verb for move in step.moves)),
            )
            if (
                identity in taken
                or step.task in (Task.ASK, Task.POLL)
                or (host.pending and step.task in _TESTS and not step.undo)
            ):
                continue
            taken.add(identity)
            plan = self._decide({step.host: self._look(host, claim=step.task)})
            if plan.claimed:
                plan = self._decide({step.host: self._look(host, self._carry_out(host, plan.claimed[0]))})
            steps.extend(plan.steps)

    def _look(self, host: Host, reports: Iterable[Report] = (), claim: Task | None = None) -> Evidence:
        return Evidence(host.collection(self.now), host.view(self.now), list(reports), claim)

    def _decide(self, evidence: dict[str, Evidence]) -> Plan:
        return self._absorb(decide(evidence, self.records, self.policies, self.now))

    def _absorb(self, plan: Plan) -> Plan:
        self.records.absorb(plan.records)
        self.events += plan.events
        self._changed.update(plan.records.hosts)
        for name, record in plan.records.hosts.items():
            self._troubled[name] = record
            if not record.incident:
                del self._troubled[name]
        return plan

    def _carry_out(self, host: Host, step: Step) -> list[Report]:
        times, report = self.scenario.times, Report(step.task, self.now)
        if step.moves:
            return [replace(report, move=move, finished=self._move(host, move)) for move in step.moves]
        if step.task in (Task.CORDON, Task.RESTORE):
            host.closed = step.task is Task.CORDON
            return [replace(report, finished=step.undo or not self.policies[host.name].probation)]
        if step.task is Task.EXCLUDE:
            return [replace(report, finished=step.undo)]
        if step.task in _TESTS:
            takes = times.validation if step.task is Task.VALIDATE or times.burn_in is None else times.burn_in
            results = tuple(Result(test, Verdict.PASS) for test in step.tests)
            host.pending = (self.now + (0 if step.undo else takes), replace(report, detail=step.run, results=results))
            return self._finished(host)
        if step.task in (Task.CROSS_HOST, Task.CANARY):
            return [replace(report, results=(Result(step.task, Verdict.PASS),))]
        if step.task in map(Task, REPAIRS):
            # A person works on the hardware for as long as the fault was going to last.
            ends = [one.ends_at for one in host.defects if step.task is Task.SERVICE and one.ends_at < FOREVER]
            host.pending = (max([self.now + times.repair, *ends]), report)
            host.repair(Action(step.task), until=host.pending[0])
            return self._finished(host) or [replace(report, finished=False)]
        return [report]

    def _finished(self, host: Host) -> list[Report]:
        if host.pending is None or self.now < host.pending[0]:
            return []
        (_, report), host.pending = host.pending, None
        if report.task in _TESTS and any(defect.xid for defect in host.defects):
            # A fault that was not cured comes back under the load of the tests.
            host.log_xids(host.defects)
        return [report]

    def _move(self, host: Host, move: Move) -> bool:
        job = next((job for job in host.jobs if move.workload and job.workload.id == move.workload.id), None)
        if job is None:
            return True
        if move.verb in (Verb.CHECKPOINT, Verb.REPLACE):
            takes = self.scenario.times.checkpoint if move.verb is Verb.CHECKPOINT else self.scenario.times.replacement
            job.ready_at = min(job.ready_at, self.now + takes)
        elif move.verb in (Verb.EVICT, Verb.INTERRUPT, Verb.FORCE):
            host.jobs.remove(job)
        return move.verb is not Verb.VERIFY or self.now >= job.ready_at

    def _set_wake(self, name: str) -> None:
        record, policy = self.records.hosts[name], self.policies[name]
        requests = record.incident.requests if record.incident else ()
        times = [
            *self.hosts[name].timers(),
            *(hold.until or 0 for hold in record.holds),
            # In quarantine, no hold says when a further fault will have lasted, or recovered.
            *(fault.seen_since + policy.fault_class(fault.name).persistence for fault in record.faults.values()),
            *(fault.clear_since + policy.recovery for fault in record.faults.values() if fault.clear_since),
            *(request.possible_at + policy.approval_lapse for request in requests if request.possible_at),
            *self._operator.timers(record, self.records.fleet),
        ]
        self._wakes[name] = min((at for at in times if at > self.now), default=FOREVER)
        if self._wakes[name] == FOREVER:
            del self._wakes[name]


def _waits_on_others(record: HostRecord) -> bool:
    asks_for_room = any(request.action in (Action.QUARANTINE, Action.INTERRUPT) for request in record.open_requests)
    return asks_for_room or any(hold.code in _WAITS_ON_OTHERS for hold in record.holds)
