"""Anything may happen in any order, and `Audited` checks every pass. GPUFLEET_EXAMPLES sets a longer run."""

import os
from contextlib import suppress

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Task
from tests.decisions.audit import Audited
from tests.decisions.rig import EVERYTHING

HOSTS = [f"node-{n}" for n in range(1, 6)]
RESTART = ["reset_gpu", "reboot", "restore"]
FAULTS = [79, 48, "gpu_missing", "rdma_link_down", "nvme_failed", "tests", 94]
CURES = ["reset_gpu", "reboot", "never", "reset_gpu", "reprovision", "migrate", "service"]
HOST_ORDERS = ["emergency", "quarantine", "release", "serviced", "retire", "emergency", "forget"]

one_of = st.sampled_from
# Most of what happens, happens to a few hosts, so that their incidents go deep.
hosts = one_of(HOSTS[:1] * 3 + HOSTS[:2] * 2 + HOSTS)
consents = one_of([EVERYTHING, RESTART, EVERYTHING, ["interrupt", "reboot", "power_cycle"], []])
policies = st.fixed_dictionaries(
    {
        "mode": one_of(["automatic"] * 6 + ["approve"] * 2 + ["observe"]),
        "consent": st.fixed_dictionaries(
            dict.fromkeys(("xid_79", "gpu_off_bus", "gpu_memory_error", "gpu_missing", "unreachable"), consents),
            optional={"rdma_link_down": consents, "nvme_failed": consents},
        ),
        "max_repairs": one_of([1, 2]),
        "max_quarantined": one_of([2, 5, 1]),
        "breaker_hosts": one_of([4, 2]),
        "wait_for_idle": one_of(["10m", "forever"]),
        "pool": one_of(["", "training"]),
    },
    optional={
        "probation": st.just("1h"),
        "canary_command": st.just("canary"),
        "device_command": st.just("devices"),
        "windows": st.just("00:00-12:00"),
        "switch": st.just("leaf"),
        "low_priority_queues": st.just("spot"),
    },
)
faults = st.tuples(hosts, one_of(FAULTS), one_of(CURES))
kinds = one_of([None, "batch", "checkpointable", "batch", "inference", "stateless", "process"])
durations = one_of(["5m", "31m", "1m", "31m", "11m", "3h", "5h"])
sweeps = st.lists(st.tuples(durations, one_of(["ignore", "approve", "ignore", "hear from a stalled run"])), max_size=6)


def then_sweep(**arguments):
    """A rule that some sweeps follow, or none. Left to chance, too few would come for an incident to get far."""

    def decorate(happen):
        def step(self, then, **drawn):
            happen(self, **drawn)
            self.carry_on(then)

        step.__name__ = happen.__name__
        return rule(then=sweeps, **arguments)(step)

    return decorate


class Operations(RuleBasedStateMachine):
    rig = None

    @initialize(policy=policies, first=st.lists(faults, min_size=1, max_size=3), work=kinds, special=hosts)
    def begin(self, policy, first, work, special):
        self.rig = Audited(hosts=len(HOSTS), first_sweep=False, burn_in="30m", **policy)
        self.rig.set("node-4", automatic=False)
        self.rig.machines[special].runs_control = special != "node-1"
        self.rig.sweep()
        self.late = []
        for host, what, cure in first:
            self.rig.fault(what, host, cure=cure)
        self._land(first[-1][0], work, budget=False)

    def carry_on(self, sweeps):
        for gap, then in sweeps:
            self.rig.sweep()
            self.rig.wait(gap)
            if then == "approve":
                self._answer(HOSTS, True, False)
            elif then == "hear from a stalled run" and self.late and gap != "1m":
                self.rig.decide(dict([self.late.pop()]))

    @then_sweep(fault=faults, gpu=one_of([0, 1]))
    def fault(self, fault, gpu):
        host, what, cure = fault
        self.rig.fault(what, host, cure=cure, gpu=gpu)

    @then_sweep(
        host=hosts, what=one_of(["mend", "end work", "crash", "die", "cut_off", "refuses", "theirs", "uncordon"])
    )
    def happen(self, host, what):
        machine = self.rig.machines[host]
        if what == "mend":
            self.rig.mend(host)
        elif what == "end work":
            machine.jobs, machine.processes = {}, {}
        elif what == "crash":
            machine.restart(self.rig.now + 120, journal=True)
        elif what == "die":
            machine.dead = True
        elif what == "uncordon":
            machine.ours = machine.theirs = False
        else:
            setattr(machine, what, not getattr(machine, what))

    @then_sweep(
        host=hosts, what=one_of(["reboot", "save_logs", "validate", "cordon", "restore", "exclude", "reprovision"])
    )
    def break_or_mend_a_step(self, host, what):
        errors = self.rig.machines[host].errors
        errors[what] = "" if errors.get(what) else "it broke"

    @then_sweep(
        host=hosts, probe=one_of(["site", "kernel_log", "tenants", None, None]), outage=one_of(["", "", "timeout"])
    )
    def blind(self, host, probe, outage):
        self.rig.machines[host].broken_probes = {probe} - {None}
        self.rig.scheduler_error = outage

    @then_sweep(host=hosts, kind=kinds, budget=st.booleans())
    def work_lands(self, host, kind, budget):
        """Also on a closed node, as a pod that is bound by name does."""
        self._land(host, kind, budget)

    def _land(self, host, kind, budget):
        if kind == "process":
            self.rig.process(host)
        elif kind:
            self.rig.job(host, kind, gpus=0 if kind == "stateless" else 1, **({"name": "guarded"} if budget else {}))

    @then_sweep(some=st.sets(hosts, min_size=1), gap=durations)
    def sweep_a_slice(self, some, gap):
        self.rig.wait(gap)
        self.rig.sweep(*sorted(some))

    @then_sweep(
        fates=st.lists(one_of(["done", "late", "killed after acting", "killed at the gate"]), min_size=1, max_size=6)
    )
    def overlapping_runs(self, fates):
        """Each run takes the next step of every host, and meets its fate."""
        rig = self.rig
        for fate in fates:
            for planned in rig.plan().steps:
                step = rig.claim(planned.host, planned.task)
                if step and fate != "killed at the gate":
                    reports = rig.act(step)
                    if fate == "done":
                        rig.report(step.host, reports)
                    elif fate == "late":
                        self.late.append((step.host, rig.look(step.host, reports)))

    @then_sweep(host=hosts, task=one_of([Task.REBOOT, Task.RESTORE, Task.RESET_GPU, Task.REPROVISION, None]))
    def stall(self, host, task):
        """A run looks at a host on its way to a gate, and is not heard of until later."""
        self.late.append((host, self.rig.look(host, claim=task)))

    @then_sweep(host=hosts, approve=st.booleans(), force=st.booleans())
    def answer(self, host, approve, force):
        self._answer([host], approve, force)

    @then_sweep(host=hosts, order=one_of(HOST_ORDERS))
    def order_about_a_host(self, host, order):
        with suppress(RefusedError):
            self.rig.order(order, host, "a reason")

    @then_sweep(order=one_of([("resume",), ("reset_breaker", "a reason"), ("pause", "a reason")]))
    def order_about_the_fleet(self, order):
        with suppress(RefusedError):
            self.rig.order(*order)

    def _answer(self, names, approve, force):
        for host in names:
            incident = self.rig.record(host).incident
            for action in dict.fromkeys(request.action for request in incident.requests) if incident else ():
                with suppress(RefusedError):
                    self.rig.order("answer", host, action, approve, force=force)

    def teardown(self):
        """Once the world is sound, and people do what the holds ask of them, every incident ends and leaves nothing."""
        if (rig := self.rig) is None:
            return
        rig.set(mode="automatic", windows=[])
        rig.scheduler_error = ""
        for machine in rig.machines.values():
            machine.defects, machine.jobs, machine.processes, machine.errors = [], {}, {}, {}
            machine.broken_probes, machine.cut_off, machine.refuses, machine.dead = set(), False, False, False
        for _ in range(40):
            rig.sweep()
            if not any(record.incident for record in rig.records.hosts.values()):
                break
            self._do_as_asked()
            rig.wait("1h")
        assert {host: rig.holds(host) for host in HOSTS if rig.state(host) != "eligible"} == {}
        assert not any(m.ours or m.restricted or m.excluded for m in rig.machines.values())
        assert not rig.admissions_paused

    def _do_as_asked(self):
        orders = {"held": "release", "conflict": "quarantine"}
        orders |= dict.fromkeys(("investigate", "service", "retired"), "serviced")
        self._answer(HOSTS, True, True)
        for shared in self.rig.records.fleet.shared:
            self.rig.order("dismiss", shared.domain, "a reason")
        if self.rig.paused:
            self.rig.order("resume")
        for host in HOSTS:
            if asked := sorted(orders[code] for code in self.rig.holds(host) if code in orders):
                self.rig.order(asked[0], host, "a reason")


TestOperations = Operations.TestCase
TestOperations.settings = settings(
    max_examples=int(os.environ.get("GPUFLEET_EXAMPLES", 60)),
    stateful_step_count=30,
    suppress_health_check=list(HealthCheck),
    report_multiple_bugs=False,
)
