"""The people around the fleet. They know gpufleet only through its command, and write down what they allow."""

import json
import re
import time
from dataclasses import dataclass, field

from tests.soak.script import INCURABLE, Incident

TRIES_AT_AN_INCURABLE_FAULT = 2


@dataclass
class Case:
    """An incident under way."""

    incident: Incident
    host: str
    since: float = field(default_factory=time.time)
    denied: str = ""
    over: bool = False


@dataclass
class Job:
    name: str
    kind: str
    case: Case | None
    rounds: int = 0


class Owners:
    def __init__(self, history, scheduler):
        self._history, self._scheduler, self._count, self.jobs = history, scheduler, 0, {}

    def submit(self, kind="batch", case=None):
        self._count += 1
        job = Job(f"job-{self._count:03}", kind, case)
        self.jobs[job.name] = job
        self._history.add("submitted", job=job.name, kind=kind)
        self._scheduler.submit(job.name, kind, prefer=case and case.host)
        return job.name

    def tend(self):
        """A batch job takes two rounds. The others run until they have been moved, or their incident is over."""
        for job in list(self.jobs.values()):
            job.rounds += 1
            if self._history.find("completed", job=job.name):
                del self.jobs[job.name]
            elif self._has_done_its_work(job):
                self._scheduler.finish(job.name, job.kind)

    def _has_done_its_work(self, job):
        if job.kind == "batch":
            return job.rounds >= 2
        hosts = [entry["host"] for entry in self._history.find("started", job=job.name)]
        elsewhere = bool(hosts) and hosts[-1] != job.case.host
        return job.case.over or (elsewhere and job.kind != "service")


class Operator:
    def __init__(self, site, history, scheduler, owners, hosts):
        self._site, self._history, self._scheduler, self._owners = site, history, scheduler, owners
        self._hosts, self._status = {host.name: host for host in hosts}, {}
        self.cases = {}

    def read_status(self):
        status = json.loads(self._gpufleet("status", "--json"))
        self._status = {name: {"state": state, "holds": [], "requests": []} for name, state in status["states"].items()}
        self._status.update({host["host"]: host for host in status["hosts"]})

    def note_what_gpufleet_says(self):
        for name, seen in self._status.items():
            self._history.add("told", host=name, state=seen["state"], holds=[hold["code"] for hold in seen["holds"]])

    def is_free(self, name):
        return name not in self.cases and self._status[name]["state"] == "eligible"

    def begin(self, case):
        name, story = case.host, case.incident.story
        self.cases[name] = case
        if story.cordon:
            self._history.add("cordoned", host=name)
            self._scheduler.cordon(name)
        if story.fault is INCURABLE:
            self._history.add("tries", host=name, tries=TRIES_AT_AN_INCURABLE_FAULT)
            self._site.set(name, tries=TRIES_AT_AN_INCURABLE_FAULT)
        self._hosts[name].fail(story.fault, case.incident.device)

    def tend(self):
        for case in [case for case in self.cases.values() if not case.over]:
            seen, story = self._status[case.host], case.incident.story
            holds = {hold["code"] for hold in seen["holds"]}
            if seen["state"] == "eligible" and self._history.find("boot", "reset", host=case.host, since=case.since):
                self._end(case)
            elif "service" in holds and not self._history.find("serviced", host=case.host, since=case.since):
                self._hosts[case.host].swap_gpu(case.incident.device)
                self._gpufleet("serviced", case.host)
            elif case.denied and story.answer == "relent" and "denied" in holds:
                self._answer(case, "approve", case.denied)
            elif story.ends_closed and holds & {"denied", "investigate"}:
                case.over = True
            else:
                self._consider(case, seen["requests"])

    def _consider(self, case, requests):
        answer = case.incident.story.answer
        for request in requests:
            action = request["action"]
            if action == "interrupt":
                jobs = sorted(set(re.findall(r"job-\d+", request["brief"]["affected"])))
                if any(job in self._owners.jobs and self._owners.jobs[job].kind != "batch" for job in jobs):
                    self._answer(case, "approve", action, jobs=jobs)
            elif answer == "ignore":
                self._history.add("asked", host=case.host, action=action)
                case.over = True
            elif answer in ("deny", "relent") and not case.denied:
                self._answer(case, "deny", action)
            else:
                self._answer(case, "approve", action)

    def _answer(self, case, verb, action, **details):
        at, done = time.time(), self._site.run("gpufleet", verb, case.host, action, status=None)
        # The workers of a killed sweep may have withdrawn the request since it was read.
        assert done.returncode == 0 or "no open request" in done.stderr, done.stderr
        if done.returncode == 0:
            what = {"approve": "approved", "deny": "denied"}[verb]
            self._history.add(what, at=at, host=case.host, action=action, **details)
            if verb == "deny":
                case.denied = action

    def _end(self, case):
        case.over = True
        if case.incident.story.cordon == "lifts":
            self._history.add("lifted", host=case.host)
            self._scheduler.uncordon(case.host)
        if not case.incident.story.ends_closed:
            del self.cases[case.host]

    def _gpufleet(self, *arguments):
        return self._site.run("gpufleet", *arguments).stdout
