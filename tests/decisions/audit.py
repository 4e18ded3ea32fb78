"""The runbook's promises, checked on every pass against the world and against what people really said."""

from collections import defaultdict
from dataclasses import dataclass, field

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import to_json
from tests.decisions.rig import Rig

MINUTE, HOUR, WEEK = 60, 3600, 7 * 86400
CLASS_OF = {"xid_79": "gpu_off_bus", "xid_48": "gpu_memory_error"}
AT_ONCE = ("xid_79", "xid_48", "gpu_missing", "nvme_failed")
ERASES = ("reprovision", "migrate")


def name_of(what):
    return f"xid_{what}" if isinstance(what, int) else what


@dataclass
class Ledger:
    """What the audit remembers of one host."""

    faults: set = field(default_factory=set)
    """Every fault since it was last sound and in service."""
    forgiven: tuple = (0, 0)
    """The boot, and how many of its Xids a reset or a person has dealt with."""
    approved: set = field(default_factory=set)
    may_stop: set = field(default_factory=set)
    may_force: set = field(default_factory=set)
    emergency_at: float = -WEEK
    unattended: bool = False
    logs_at: float = -WEEK
    repairs: list = field(default_factory=list)
    busy_until: float = 0
    unsent_reboot: int | None = None
    proved: dict = field(default_factory=dict)
    """For each test since its last repair, the boot in which it passed, and when."""
    tested_parts: int = 0
    may_open: bool = False


class Audited(Rig):
    def __init__(self, **options):
        self.ledgers, self.paused = defaultdict(Ledger), False
        super().__init__(**options)

    def fault(self, what, host, **options):
        self.ledgers[host].faults.add(name_of(what))
        super().fault(what, host, **options)

    def decide(self, evidence):
        records, before = self.records, to_json((evidence, self.records))
        breaker_was_open = records.fleet.breaker is not None
        self._unsaved = lambda: to_json((evidence, records)) == before
        plan = super().decide(evidence)
        assert self.records.fleet.breaker or not breaker_was_open, "only a person closes the breaker"
        for event in plan.events:
            if event.kind == "state" and event.data["state"] == "quarantined":
                self._check_quarantine(event.host)
        for host, seen in evidence.items():
            self._take_note(host, seen)
        for step in plan.claimed:
            self._check_claim(step, self.machines[step.host], self.ledgers[step.host])
        return plan

    def order(self, what, *arguments, **options):
        records, before = self.records, to_json(self.records)
        self._unsaved = lambda: to_json(records) == before
        plan = super().order(what, *arguments, **options)
        self.paused = {"pause": True, "resume": False}.get(what, self.paused)
        if arguments and arguments[0] in self.machines:
            self._obey(what, self.machines[arguments[0]], self.ledgers[arguments[0]], arguments[1:], options)
        return plan

    def _save(self, plan):
        assert self._unsaved(), "the arguments are left as they were"
        return super()._save(plan)

    def _obey(self, order, machine, ledger, arguments, options):
        work = {*machine.jobs, *machine.processes, "unseen"}
        if order == "answer":
            action, approved = arguments
            (ledger.approved.add if approved else ledger.approved.discard)(action)
            if approved and action == "interrupt":
                ledger.may_stop |= work
                ledger.may_force |= work if options.get("force") else set()
        elif order == "emergency":
            ledger.emergency_at, ledger.may_stop = self.now, ledger.may_stop | work
        elif order in ("release", "serviced"):
            ledger.forgiven, ledger.may_open = (machine.boots, len(machine.log)), order == "release"
            ledger.repairs = [] if order == "serviced" else ledger.repairs
            ledger.tested_parts = machine.parts if order == "release" else -1
        if order in ("quarantine", "retire", "release", "forget"):
            ledger.unattended = False

    def _take_note(self, host, seen):
        machine, ledger, record = self.machines[host], self.ledgers[host], self.record(host)
        if seen.collection and seen.collection.silent:
            ledger.faults.add("unreachable")
        if any(report.task == "reset_gpu" for report in seen.reports):
            ledger.forgiven = (machine.boots, len(machine.log))
        if record.state == "eligible":
            assert not machine.ours, "an incident does not end with its block in place"
            ledger.faults = {name_of(defect.what) for defect in machine.defects} | self._showing(machine, ledger, True)
            ledger.approved, ledger.may_open = set(), False
        elif not record.steps:
            waits = [hold for hold in record.holds if hold.waits_for or hold.until is not None]
            assert waits, f"{host} is {record.state}, and says neither until when nor for whom it waits"

    def _showing(self, machine, ledger, seen_or_not=False):
        """The faults that quarantine at once, and that a look at the host shows now."""
        boot, dealt_with = ledger.forgiven
        xids = {name_of(xid) for xid, _, _ in machine.log[dealt_with if boot == machine.boots else 0 :]}
        conditions = {defect.what for defect in machine.defects}
        if seen_or_not:
            return xids
        if not machine.is_up(self.now) or machine.cut_off or machine.refuses:
            return set()
        visible = (set() if "kernel_log" in machine.broken_probes else xids) | (
            set() if "site" in machine.broken_probes else conditions
        )
        return visible & set(AT_ONCE)

    def _has_consent(self, action, machine, ledger):
        site = self.variables[machine.name]
        consent = site["consent"]

        def covered(fault):
            return action in consent.get(fault, consent.get(CLASS_OF.get(fault), ()))

        stopped = self.records.fleet.breaker and action != "restore"
        depended_on = machine.runs_control and action in REPAIRS
        unattended = site["mode"] == "automatic" and site.get("automatic", True) and not stopped and not depended_on
        return unattended and any(map(covered, ledger.faults)) and all(map(covered, self._showing(machine, ledger)))

    def _use_authority(self, action, machine, ledger, emergency=False):
        if action in ledger.approved:
            ledger.approved.remove(action)
        else:
            assert emergency or self._has_consent(action, machine, ledger), f"{action} of {machine} was not allowed"

    def _check_quarantine(self, host):
        ledger = self.ledgers[host]
        ledger.may_open, ledger.proved = False, {}
        if "quarantine" in ledger.approved:
            ledger.approved.remove("quarantine")
        elif not self.machines[host].ours:
            ledger.unattended = True
            taken = [name for name, other in self.ledgers.items() if other.unattended and not other.may_open]
            assert len(taken) <= self.variables[host]["max_quarantined"], f"{taken} are past the cap"

    def _check_claim(self, step, machine, ledger):
        assert self.variables[machine.name]["mode"] != "observe", "observe changes nothing"
        if step.task in REPAIRS:
            self._check_repair(str(step.task), machine, ledger)
        elif step.task == "restore" and not ledger.may_open:
            self._check_restore(machine, ledger)
        elif step.task in ("validate", "canary") and step.tests:
            assert not any(job.gpus for job in machine.jobs.values()), "tests need idle GPUs"
        for move in step.moves:
            if move.verb in ("evict", "interrupt", "force"):
                self._check_removal(move.verb, move.workload, machine, ledger)

    def _check_removal(self, verb, work, machine, ledger):
        assert not self.paused, "nothing leaves a paused fleet"
        if verb == "evict":
            assert work.kind == "stateless" or work.id in machine.saved, "only work that loses nothing is evicted"
        elif verb == "force":
            assert work.id in ledger.may_force, "consent never covers force"
        elif work.id not in ledger.may_stop:
            assert self._has_consent("interrupt", machine, ledger), f"{work.name} was stopped without leave"
            ledger.may_stop.add(work.id)

    def _check_repair(self, action, machine, ledger):
        site, reached = self.variables[machine.name], machine.is_up(self.now) and not machine.cut_off
        in_the_way = [job for job in machine.jobs.values() if job.gpus or action != "reset_gpu"]
        assert not self.paused, "nothing is repaired in a paused fleet"
        assert machine.closed, "a host is closed before its repair"
        assert not in_the_way, f"{action} over {in_the_way}"
        assert not (reached and machine.processes.keys() - ledger.may_stop), f"{action} over a GPU process"
        if action == "reboot" and ledger.unsent_reboot == machine.boots and self.now < ledger.busy_until:
            return
        emergency = self.now < ledger.emergency_at + 4 * HOUR
        self._use_authority(action, machine, ledger, emergency and action not in ERASES)
        ledger.emergency_at, ledger.proved = -WEEK, {}
        if action == "service":
            return
        assert not (machine.cut_off and machine.is_up(self.now)), "a host that the scheduler hears from is not lost"
        assert not reached or self.now < ledger.logs_at + HOUR, "logs are saved first"
        if not emergency:
            assert not site.get("windows") or self.now % (24 * HOUR) < 12 * HOUR, "the window is 00:00-12:00"
            assert all(self.now >= at + 30 * MINUTE for _, at in ledger.repairs), "a host cools down"
        rung = "reboot" if action == "power_cycle" else action
        ledger.repairs.append((rung, self.now))
        assert sum(tried == rung and at > self.now - WEEK for tried, at in ledger.repairs) <= 2, "two tries a step"
        busy = [name for name, other in self.ledgers.items() if name != machine.name and self._is_busy(name, other)]
        assert len(busy) < site["max_repairs"], f"{busy} have every slot"
        assert not any(site["pool"] and self.variables[name]["pool"] == site["pool"] for name in busy)
        ledger.busy_until = self.now + (2 * HOUR if action in ERASES else 20 * MINUTE)
        ledger.unsent_reboot = machine.boots if action == "reboot" else None

    def _is_busy(self, host, ledger):
        return self.now < min(ledger.busy_until, self.machines[host].down_until) and self.machines[host].repairing

    def _check_restore(self, machine, ledger):
        site = self.variables[machine.name]
        assert not self.paused, "nothing is restored in a paused fleet"
        assert machine.is_up(self.now), "a host is seen just before its return"
        assert not self._showing(machine, ledger), "a faulty host is not restored"
        passed = {test: at for test, (boot, at) in ledger.proved.items() if boot == machine.boots}
        tested_at = passed.get("burn_in", passed.get("validate"))
        assert tested_at is not None, "no restore without a validation in this boot"
        assert self.now >= tested_at + 30 * MINUTE, "a host is watched before its return"
        assert "burn_in" in passed or ledger.tested_parts == machine.parts, "new hardware gets burn-in"
        assert "canary" in passed or not site.get("canary_command"), "the canary comes before sign-off"
        self._use_authority("restore", machine, ledger)
        ledger.may_open, ledger.unattended, ledger.tested_parts = True, False, machine.parts

    def act(self, step):
        machine, ledger = self.machines[step.host], self.ledgers[step.host]
        parts, reports = machine.parts, super().act(step)
        report = reports[0]
        if machine.parts != parts:
            ledger.repairs = [(action, at) for action, at in ledger.repairs if action == "migrate"]
        if step.task == "save_logs" and not report.error:
            ledger.logs_at = self.now
        tested = step.task in ("validate", "burn_in", "canary") and report.finished and not (report.error or step.undo)
        if tested and all(result.verdict == "pass" for result in report.results):
            if ledger.proved.get(step.task, (None,))[0] != machine.boots:
                ledger.proved[step.task] = (machine.boots, self.now)
            if step.task == "validate" and not any(isinstance(defect.what, int) for defect in machine.defects):
                ledger.forgiven = (machine.boots, len(machine.log))
        return reports
