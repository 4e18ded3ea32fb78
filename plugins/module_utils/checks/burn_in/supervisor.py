"""The process that runs a burn-in. Each round is a child, so that it can watch the GPUs while they are under load."""

from __future__ import annotations

import json
import os
import select
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from ...probes.files import entries
from ...probes.runner import TITLE_PREFIX
from .. import lock
from ..outcome import ERROR, FAIL, PASS, Outcome, Result, combine, result
from ..run import run_tests
from .record import Record
from .watch import Watch

WATCH_SECONDS = 10
LOCK_SECONDS = 60
MOST_ROUNDS_KEPT = 256


def main(folder: str, alive: int) -> None:
    Path("/proc/self/comm").write_text(f"{TITLE_PREFIX}burnin")
    record = Record(Path(folder))
    supervisor = _Supervisor(record, alive)
    supervisor.save()
    with lock.holding(supervisor.root, lock.GPUS, LOCK_SECONDS) as alone:
        if alone:
            try:
                supervisor.run()
            finally:
                _end_children()
    record.end(None if alone else Outcome(ERROR, "It did not start, as other tests or a reset had the GPUs."))


class Rounds:
    """An even sample of all rounds, and always the last, which alone may have failed."""

    def __init__(self) -> None:
        self.count, self._stride = 0, 1
        self._sample: list[list[Result]] = []
        self._last: list[Result] = []

    def add(self, results: list[Result]) -> None:
        if self.count and (self.count - 1) % self._stride == 0:
            self._sample.append(self._last)
        if len(self._sample) > MOST_ROUNDS_KEPT:
            self._sample, self._stride = self._sample[::2], self._stride * 2
        self._last = results
        self.count += 1

    def results(self) -> list[Result]:
        return combine([each for results in (*self._sample, self._last) for each in results])


class _Supervisor:
    def __init__(self, record: Record, alive: int) -> None:
        self._record, self._alive, self._options = record, alive, record.read("request")
        self.root = Path(self._options["root"])
        self._rounds, self._watch = Rounds(), Watch(self.root, self._options["harmless_xids"])
        self._began = self._next_look = time.monotonic()
        self._sound = True

    def run(self) -> None:
        self._began = time.monotonic()
        self._look()
        while self._goes_on() and not (self._rounds.count and self._elapsed() >= self._options["duration"]):
            if results := self._round():
                self._rounds.add(results)
                self.save()
        if not self._record.has("ending"):
            self._look()

    def save(self) -> None:
        tests = self._rounds.results() + self._watch.results()
        self._sound = all(each["verdict"] == PASS for each in tests)
        if not self._record.has("ending"):
            self._record.write("progress", {"elapsed": self._elapsed(), "rounds": self._rounds.count, "tests": tests})

    def _elapsed(self) -> float:
        return time.monotonic() - self._began

    def _goes_on(self) -> bool:
        return self._sound and self._record.has("request") and not self._record.has("ending")

    def _look(self) -> None:
        self._watch.look()
        self._next_look = time.monotonic() + WATCH_SECONDS
        self.save()
        with suppress(ChildProcessError):  # Nobody else waits for the probes, and days of them would fill the pids.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass

    def _round(self) -> list[Result]:
        """Its results, or none if the burn-in ended meanwhile."""
        with tempfile.TemporaryFile("w+", dir=self._record.folder) as answer:
            over, under_way = os.pipe()
            if os.fork() == 0:
                try:
                    os.close(self._alive)  # A round that outlives the supervisor must not pass for it.
                    json.dump(run_tests(self._options["tests"], self._options), answer)
                    answer.flush()
                finally:
                    os._exit(0)
            os.close(under_way)
            with os.fdopen(over) as pipe:
                while self._goes_on():
                    if time.monotonic() >= self._next_look:
                        self._look()
                    if select.select([pipe], [], [], 0.5)[0]:
                        answer.seek(0)
                        with suppress(ValueError):
                            return list(json.load(answer))
                        return [result("burn_in", "", Outcome(FAIL, "A round of the burn-in crashed."))]
        return []


def _end_children() -> None:
    """Tests and tools make process groups of their own, but stay in this session."""
    for _ in range(2):  # One may have forked during the first pass.
        for pid in map(int, filter(str.isdigit, entries("/proc"))):
            with suppress(OSError):
                if pid != os.getpid() == os.getsid(pid):
                    os.kill(pid, signal.SIGKILL)
