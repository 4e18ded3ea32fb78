"""The soak's rounds: people act, new faults come, and a sweep runs under fire."""

import math
import time
from collections import Counter
from contextlib import suppress

from gpufleet.standin.fleet import share_folder
from tests.lab.processes import wait_for
from tests.site import Site
from tests.soak.chaos import Chaos, Controller
from tests.soak.history import History
from tests.soak.hosts import Host
from tests.soak.people import Case, Operator, Owners
from tests.soak.script import CONSENT, GPUS

POLICY = {
    "mode": "automatic",
    "consent": CONSENT,
    # Weeks of faults come in minutes, so what counts by the clock is out of the way.
    "breaker_hosts": 999,
    "shared_hosts": 999,
    "max_quarantined": "100%",
    "tries": 10,
    "wait_for_idle": "0s",
    "recovery": "0s",
    "faults": {"rdma_link_down": {"persistence": "0s"}},
    "reboot_timeout": "90s",
    "checkpoint_timeout": "60s",
    "scheduler_timeout": "5s",
}
# It gives up after this long without progress, which is past every deadline of the policy, and this many sweeps.
STALL_SECONDS, STALL_SWEEPS = 200, 8


class Soak:
    def __init__(self, script, folder, scheduler_kind, ssh_hosts, postgres, stack):
        self._script, self.history = script, History(folder / "history.jsonl")
        machines = ssh_hosts(len(script.hosts), gpus=GPUS)
        checkpoints = share_folder(folder / "checkpoints", [machine.hardware for machine in machines])
        self._scheduler = stack.enter_context(scheduler_kind(script.hosts, self.history, folder / "checkpoints"))
        self._scheduler.start()
        self._hosts = [Host(machine, self.history, self._scheduler) for machine in machines]
        for host in self._hosts:
            stack.callback(host.leave_cluster)

        policy = {**POLICY, "max_repairs": script.repairs_at_once, "checkpoint_dirs": checkpoints}
        policy |= {"store": postgres.new_database(), "log_dir": str(folder / "logs")}
        site = Site(folder, {each.name: each.variables for each in machines}, self._scheduler.variables, **policy)
        # More forks than repair slots, or Ansible alone would keep the limit.
        site.env |= {"GPUFLEET_STORE": policy["store"], "ANSIBLE_FORKS": str(2 * script.repairs_at_once)}
        self.history.add("policy", consent=CONSENT, repairs_at_once=script.repairs_at_once)

        self._owners = Owners(self.history, self._scheduler)
        self._operator = Operator(site, self.history, self._scheduler, self._owners, self._hosts)
        controller = stack.enter_context(Controller(site))
        self._chaos = Chaos(controller, self.history, self._hosts, postgres, self._scheduler, self._owners.submit)

    def run(self):
        strikes, total = list(self._script.strikes), self._to_come()
        self._chaos.sweep([])
        while (self._people_act() or strikes) and not self._has_stalled():
            # The strikes keep pace with the faults.
            due = strikes[: len(strikes) - math.ceil(len(self._script.strikes) * self._to_come() / total)][:3]
            arrivals = [self._script.strike("job") for _ in range(self._faulty() // 4)]
            missed = self._chaos.sweep(due + arrivals)
            strikes = [strike for strike in strikes if strike in missed or strike not in due]
        self._wait_for_jobs()
        self._operator.read_status()
        self._operator.note_what_gpufleet_says()
        self._scheduler.look()

    def tally(self):
        entries = self.history.entries()
        return Counter(entry["kind"] if entry["what"] == "strike" else entry["what"] for entry in entries)

    def _people_act(self):
        """Return whether anything is left to happen."""
        operator, incidents = self._operator, self._script.incidents
        operator.read_status()
        operator.tend()
        self._owners.tend()
        cases = [Case(course.pop(0), name) for name, course in incidents.items() if course and operator.is_free(name)]
        jobs = [self._owners.submit(case.incident.job, case) for case in cases if case.incident.job]
        with suppress(TimeoutError):  # The fleet may be full.
            wait_for(lambda: all(self.history.find("started", job=job) for job in jobs), "jobs to start", timeout=5)
        for case in cases:
            operator.begin(case)
        self._script.chance.choice(self._hosts).log_noise()
        return self._to_come() or self._faulty()

    def _has_stalled(self):
        last = self.history.find("fault", "boot", "opened")[-1]["at"]
        return time.time() > last + STALL_SECONDS and len(self.history.find("sweep", since=last)) > STALL_SWEEPS

    def _wait_for_jobs(self):
        with suppress(TimeoutError):  # The audit names those that are lost.
            wait_for(lambda: self._owners.tend() or not self._owners.jobs, "jobs to complete", timeout=120)

    def _to_come(self):
        return sum(map(len, self._script.incidents.values()))

    def _faulty(self):
        return sum(not case.over for case in self._operator.cases.values())
