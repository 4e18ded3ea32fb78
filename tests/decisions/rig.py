"""The real `decide` and `Orders` on a made-up world and clock. Every pass is a restart: records go through JSON."""

from collections import deque
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import TypeAdapter

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS, Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import to_json
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Evidence
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders, Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.plan import decide
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Report, Result, Task, Verb, Verdict
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import parse_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import NodeView, WorkClass, Workload
from tests.decisions.world import Defect, Machine

RECORDS = TypeAdapter(Records)
MONDAY = datetime(2030, 1, 7, tzinfo=UTC).timestamp()
REPAIR_TAKES = 240
EVERYTHING = [str(action) for action in Action if action is not Action.RMA]
SITE = {
    "mode": "automatic",
    "scheduler": "command",
    "scheduler_command": "scheduler",
    "checkpoint_dirs": "/checkpoints",
    "bmc_url": "https://bmc.invalid",
    "reprovision_tasks": "reprovision",
    "migrate_tasks": "migrate",
}
ONE = "node-1"


class Rig:
    """Policy names lack `gpufleet_`. Methods that take a host mean node-1 unless told."""

    def __init__(self, hosts=3, gpus=2, host_policy=None, now=MONDAY, first_sweep=True, **policy):
        self.machines = {f"node-{n}": Machine(f"node-{n}", gpus) for n in range(1, hosts + 1)}
        self.variables = {name: SITE | policy | (host_policy or {}).get(name, {}) for name in self.machines}
        self.machine, self.now = self.machines[ONE], now
        self.records, self.events, self.policies = Records(), [], {}
        self.scheduler_error, self.admissions_paused, self._burn_ins, self._ids = "", False, {}, 0
        self.tidied = []
        self.set()
        if first_sweep:
            self.sweep()

    def set(self, host=None, **policy):
        for name in [host] if host else self.machines:
            self.variables[name] |= policy
            self.policies[name] = read_policy({f"gpufleet_{key}": v for key, v in self.variables[name].items()})

    # The world

    def fault(self, what, *hosts, cure="reset_gpu", gpu=0):
        for host in hosts or [ONE]:
            self.machines[host].gain(Defect(what, cure, gpu), self.now)

    def mend(self, *hosts):
        for host in hosts or [ONE]:
            self.machines[host].defects = []

    def job(self, host=ONE, kind="batch", **more):
        self._ids += 1
        machine, folder = self.machines[host], "/checkpoints/job" if kind == "checkpointable" else ""
        job = Workload(str(self._ids), f"job {self._ids}", WorkClass(kind), "ml", machine.gpus, self.now)
        machine.jobs[job.id] = replace(job, **{"checkpoint": folder, **more})
        return machine.jobs[job.id]

    def process(self, host=ONE):
        self._ids += 1
        process = {"pid": self._ids, "started": 1, "name": "python", "user": "ml", "minors": [0], "workload": ""}
        self.machines[host].processes[f"{self._ids}:1"] = process

    def wait(self, duration):
        self.now += parse_duration(duration)

    # Passes

    def look(self, host, reports=(), claim=None):
        machine, memory = self.machines[host], self.records.memories.get(host)
        collection = machine.collection(self.now, memory and memory.baseline.get("kernel_log"))
        node = NodeView(self.now, error=self.scheduler_error) if self.scheduler_error else machine.view(self.now)
        if self.policies[host].scheduler == "none":
            node = NodeView(self.now)
        return Evidence(collection, node, list(reports), claim)

    def decide(self, evidence):
        return self._save(decide(evidence, self.records, self.policies, self.now))

    def plan(self, *hosts):
        return self.decide({host: self.look(host) for host in hosts or self.machines})

    def claim(self, host, task):
        claimed = self.decide({host: self.look(host, claim=Task(task))}).claimed
        return claimed[0] if claimed else None

    def report(self, host, reports):
        return self.decide({host: self.look(host, reports)})

    def sweep(self, *hosts):
        """Like the playbook: each kind of step once, through the gate."""
        due, taken = deque(self.plan(*hosts).steps), set()
        while due:
            step = due.popleft()
            identity = (step.host, step.task, step.undo, *(move.verb for move in step.moves))
            if step.task is not Task.ASK and identity not in taken:
                taken.add(identity)
                if claimed := self.claim(step.host, step.task):
                    due.extend(self.report(step.host, self.act(claimed)).steps)

    def run(self, duration, every="5m"):
        """Sweep now, and then on an interval until the time is up."""
        end = self.now + parse_duration(duration)
        self.sweep()
        while self.now < end:
            self.now = min(end, self.now + parse_duration(every))
            self.sweep()
        return self

    def order(self, what, *arguments, by="sam", groups=(), **options):
        orders = Orders(self.records, self.now, Person(by, frozenset(groups)))
        getattr(orders, what)(*arguments, **options)
        return self._save(orders.plan)

    def approve(self, action=None, host=ONE, **options):
        return self.order("answer", host, action and Action(action), True, **options)

    def deny(self, action=None, host=ONE, **options):
        return self.order("answer", host, action and Action(action), False, **options)

    def _save(self, plan):
        self.records.absorb(RECORDS.validate_json(to_json(plan.records)))
        self.events += plan.events
        return plan

    # The roles

    def act(self, step):
        machine, report = self.machines[step.host], Report(step.task, self.now)
        if error := machine.errors.get(step.task):
            report = replace(report, error=error, detail=step.run, untouched=error.startswith("Nothing was reset"))
            return [replace(report, move=move) for move in step.moves or [None]]
        if step.moves:
            return [replace(report, move=move, error=self._move(machine, move)) for move in step.moves]
        role = self._repair if step.task in REPAIRS else getattr(self, f"_{step.task}", lambda *_: {})
        return [replace(report, **role(machine, step))]

    def _move(self, machine, move):
        if move.verb in (Verb.PAUSE_ADMISSIONS, Verb.RESUME_ADMISSIONS):
            self.admissions_paused = move.verb is Verb.PAUSE_ADMISSIONS
        elif move.verb is Verb.TIDY:
            self.tidied.append((machine.name, move.text))
        elif move.verb in (Verb.CHECKPOINT, Verb.REPLACE):
            machine.saved.add(move.workload.id)
        elif move.verb in (Verb.EVICT, Verb.INTERRUPT, Verb.FORCE):
            if "guarded" in move.workload.name and move.verb is not Verb.FORCE:
                return "its disruption budget refuses"
            machine.jobs.pop(move.workload.id, None)
            machine.processes.pop(move.workload.id, None)
        return ""

    def _repair(self, machine, step):
        if step.task is Task.RESET_GPU:
            machine.repair(step.task, self.now, [n for n, uuid in enumerate(machine.uuids()) if uuid in step.devices])
        elif step.task is not Task.SERVICE:
            machine.repair(step.task, self.now + REPAIR_TAKES)
        return {"finished": step.task is Task.RESET_GPU}

    def _poll(self, machine, _):
        return {"finished": machine.is_up(self.now)}

    def _cordon(self, machine, _):
        machine.ours = True
        return {}

    def _restore(self, machine, step):
        machine.ours, machine.restricted = False, bool(self.policies[step.host].probation) and not step.undo
        return {"finished": not machine.restricted}

    def _exclude(self, machine, step):
        machine.excluded = machine.excluded - set(step.devices) if step.undo else machine.excluded | set(step.devices)
        return {"finished": step.undo}

    def _save_logs(self, *_):
        return {"detail": "/logs"}

    def _validate(self, machine, step):
        """Load brings back an Xid that was not cured."""
        machine.show(machine.defects if step.tests else (), self.now)
        verdict = Verdict.FAIL if any(defect.what == "tests" for defect in machine.defects) else Verdict.PASS
        results = [Result(test, verdict, "wrong result") for test in step.tests]
        if machine.speeds and "gemm" in step.tests:
            speed = machine.speeds.pop(0) if machine.speeds[1:] else machine.speeds[0]
            results.append(Result("gemm", verdict, metrics={"gemm_TFLOPS": speed}))
        return {"results": tuple(results)}

    def _burn_in(self, machine, step):
        began = self._burn_ins.setdefault((step.host, step.run), self.now)
        if step.undo or self.now < began + self.policies[step.host].burn_in:
            return {"detail": step.run, "finished": step.undo}
        return {"detail": step.run, **self._validate(machine, step)}

    def _canary(self, machine, step):
        verdict = Verdict.FAIL if machine.defects else Verdict.PASS
        return {"results": (Result(step.task, verdict, "exit status 1"),)}

    _cross_host = _canary

    # What the records say

    def record(self, host=ONE):
        return self.records.hosts[host]

    def state(self, host=ONE):
        return self.record(host).state

    def holds(self, host=ONE):
        return {hold.code: hold for hold in self.record(host).holds}

    def requests(self, host=ONE):
        return [request.action for request in self.record(host).open_requests]

    def logged(self, kind, host=None):
        return [event for event in self.events if event.kind == kind and host in (None, event.host)]

    def actions(self, host=ONE):
        return [event.data["action"] for event in self.logged("action", host)]

    def repairs(self, host=ONE):
        """With None, those of the whole fleet."""
        return [action for action in self.actions(host) if action in REPAIRS]

    def pages(self):
        return [event.data["code"] for event in self.logged("page")]

    def minutes(self, action, host=ONE):
        """When each such action was taken, in minutes from Monday 00:00 UTC."""
        return [(event.at - MONDAY) / 60 for event in self.logged("action", host) if event.data["action"] == action]
