"""When to start which run. Each kind has its own room, so that none waits for another.

- A sweep collects, decides and cordons for the whole fleet.
- A look does the same for the hosts that were hinted at, or else for those that are suspect.
- A repair is the whole sweep playbook, for the hosts that a sweep or a look left with a step to take.
"""

import json
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Literal

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RepairError, StoreError
from gpufleet.runner import Json, run_playbook

from .backlog import Backlog, Suspects
from .hints import Roster
from .meter import Meter
from .standby import Standby

MOST_LOOKS, MOST_REPAIRS = 4, 8
# The pause between handing a standby its hosts and starting the next, which bounds the rate of looks.
STANDBY_GAP = 1
STANDBY_GAP_AFTER_FAILURE = 30
# A standby has read the inventory, and must not act on a policy older than this.
STANDBY_LIFE = 300
# Seconds of silence after which a run counts as hung, and gives up its room. Validation may be silent for 4h.
PATIENCE = {"sweep": 1800, "look": 1800, "repair": 6 * 3600}
_TICK = 0.2


@dataclass(eq=False)
class Job:
    kind: Literal["sweep", "look", "repair"]
    hosts: set[str] = field(default_factory=set)
    """For a look or a repair, the hosts that it has yet to finish with."""
    due: list[str] = field(default_factory=list)
    standby: Standby | None = None


class Watcher:
    def __init__(
        self,
        arguments: Sequence[str],
        interval: float,
        suspect_interval: float,
        folder: Path,
        meter: Meter,
        tell: Callable[[Json], None],
    ) -> None:
        self.roster = Roster({})
        self._asked_to_stop = False
        self._stopping = threading.Event()
        self._arguments, self._interval, self._meter, self._tell = arguments, interval, meter, tell
        self._files = (folder / str(number) for number in count())
        self._changed = threading.Condition()
        self._backlog, self._suspects, self._due = Backlog(), Suspects(suspect_interval), set[str]()
        self._jobs: list[Job] = []
        self._standby: Standby | None = None
        self._sweep_at = self._standby_at = time.monotonic()
        self._first_sweep_ended = False
        self._bad_input: InputError | None = None

    def hint(self, source: str, host: str | None) -> None:
        outcome = "ignored"
        if host:
            with self._changed:
                outcome = "queued" if self._backlog.add(host) else "coalesced"
                if outcome == "queued":
                    self._changed.notify()
        self._meter.hints.labels(source, outcome).inc()

    def stop(self) -> None:
        """It takes no lock, so a signal handler may call it."""
        self._asked_to_stop = True

    def run(self) -> None:
        """Until `stop`. Only a first sweep that fails on bad input ends it sooner."""
        with self._changed:
            try:
                while not self._asked_to_stop:
                    now = time.monotonic()
                    self._start_look(now)
                    self._start_sweep(now)
                    self._start_repair()
                    self._renew_standby(now)
                    self._changed.wait(_TICK)
            finally:
                self._stopping.set()
                self._dismiss_standby()
                self._changed.wait_for(lambda: not self._jobs)
        if self._bad_input:
            raise self._bad_input

    def _running(self, kind: str) -> list[Job]:
        return [job for job in self._jobs if job.kind == kind]

    def _start_sweep(self, now: float) -> None:
        if now >= self._sweep_at and not self._running("sweep"):
            self._sweep_at = now + self._interval
            self._start(Job("sweep"), "_watch")

    def _start_look(self, now: float) -> None:
        standby, looks = self._standby, self._running("look")
        ready = standby is not None and standby.is_ready
        self._meter.ready.set(ready)
        if not (standby and ready):
            return
        busy = {host for job in looks for host in job.hosts}
        hinted = self._backlog.take(now, busy)
        # A suspect that does not answer keeps its look for a minute, and must leave room for hints.
        if hosts := hinted or (self._suspects.take(now, busy) if len(looks) < MOST_LOOKS - 1 else []):
            next(job for job in looks if job.standby is standby).hosts.update(hosts)
            standby.hand_over(hosts)
            self._standby, self._standby_at = None, now + STANDBY_GAP
            self._meter.ready.set(False)
            for host in hinted:
                self._say("hint", "Looking at it now.", host)

    def _start_repair(self) -> None:
        repairs = self._running("repair")
        hosts = self._due.difference(*(job.hosts for job in repairs))
        if hosts and len(repairs) < MOST_REPAIRS:
            self._due -= hosts
            self._start(Job("repair", hosts), "sweep")

    def _renew_standby(self, now: float) -> None:
        if self._standby and now > self._standby.started_at + STANDBY_LIFE and self._standby.is_ready:
            self._dismiss_standby()
        wanted = not self._standby and self.roster.hosts and now >= self._standby_at
        if wanted and len(self._running("look")) < MOST_LOOKS:
            self._standby = Standby(next(self._files))
            self._start(Job("look", standby=self._standby), "_watch")

    def _dismiss_standby(self) -> None:
        if self._standby:
            self._standby.close()
            self._standby = None

    def _start(self, job: Job, playbook: str) -> None:
        self._jobs.append(job)
        threading.Thread(target=self._carry_out, args=(job, playbook, next(self._files))).start()

    def _carry_out(self, job: Job, playbook: str, limit: Path) -> None:
        error: Exception | None = None
        try:
            arguments = list(self._arguments)
            if job.standby:
                arguments.append(f"--extra-vars={json.dumps({'watch_socket': str(job.standby.path)})}")
            elif job.kind == "repair":
                limit.write_text("\n".join(sorted(job.hosts)))
                arguments.append(f"--limit=@{limit}")
            problems = run_playbook(
                playbook,
                arguments,
                lambda action, _, result: self._handle(job, action, result),
                stop=self._stopping,
                patience=PATIENCE[job.kind],
            )
            for problem in problems:
                self._say("failure", problem)
        except (RepairError, OSError) as caught:
            error = caught
        finally:
            limit.unlink(missing_ok=True)
            with self._changed:
                self._jobs.remove(job)
                self._changed.notify()
                self._ended(job, error)

    def _handle(self, job: Job, action: str, result: Json) -> None:
        for event in result.get("events", ()):
            self._tell(event)
        for problem in result.get("problems", ()):
            self._say("failure", problem)
        with self._changed:
            if action == "roster" and "names" in result:
                if (roster := Roster(result["names"])).hosts != self.roster.hosts:
                    self._dismiss_standby()
                self.roster = roster
            elif action == "plan":
                self._suspects.update(result.get("states", {}), time.monotonic())
                job.due = [] if job.kind == "repair" else result.get("due", [])
            elif action == "notify":
                # The cordons are placed. Repairs need not wait while the run goes on to read BMCs.
                self._due.update(job.due)
                job.due = []
            elif action == "summary" and "due" in result:
                # The hosts that only wait have left this run, and another may take them up.
                job.hosts.intersection_update(result["due"])

    def _ended(self, job: Job, error: Exception | None) -> None:
        self._due.update(job.due)
        if job.standby and job.standby is self._standby:
            self._dismiss_standby()
            self._standby_at = time.monotonic() + STANDBY_GAP_AFTER_FAILURE
        if job.kind == "look" and isinstance(error, StoreError):
            for host in job.hosts:
                self._backlog.add(host)
        if job.kind == "sweep" and not self._first_sweep_ended:
            self._first_sweep_ended = True
            if isinstance(error, InputError):
                self._bad_input = error
                self.stop()
                return
        if error:
            self._say("failure", f"A {job.kind} failed: {error}")
        if job.kind != "look" or job.hosts or error:
            self._meter.runs.labels(job.kind, "failed" if error else "ok").inc()

    def _say(self, kind: str, summary: str, host: str = "") -> None:
        self._tell({"at": time.time(), "host": host, "kind": kind, "summary": summary})
