"""Sweeps, and the strikes that land during them."""

import os
import signal
import subprocess
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from tests.lab.processes import Process, children, wait_for

LONGEST_SWEEP = 600
# A strike whose moment has not come in this many sweeps takes the first module that runs.
PATIENCE = 2


class Controller(ExitStack):
    """The controller's machine is a pid namespace, since Ansible's workers and SSH masters outlive their parent."""

    def __init__(self, site):
        super().__init__()
        self._site, self._machine, self.sweeps = site, None, 0

    def start_sweep(self):
        if not (self._machine and self._machine.running):
            init = ["unshare", "--pid", "--fork", "--kill-child", "bash", "-c", "sleep infinity & wait"]
            self._machine = self.enter_context(Process(init, self._site.folder / "controller.log"))
        [init] = wait_for(lambda: children(self._machine.pid), "the controller's machine")
        self.sweeps += 1
        command = ("gpufleet", "sweep") if self.sweeps % 4 == 0 else ("ansible-playbook", "gpufleet.repair.sweep")
        self.log = self._site.folder / f"sweep-{self.sweeps}.log"
        with self.log.open("w") as log:
            argv = ("nsenter", f"--pid=/proc/{init}/ns/pid", *command, "-i", self._site.inventory)
            self.sweep = self._site.start(*argv, stdout=log, stderr=subprocess.STDOUT, start_new_session=True)

    def kill(self):
        """Its workers go on with the task in hand, beside the next sweep."""
        with suppress(ProcessLookupError):
            os.killpg(self.sweep.pid, signal.SIGKILL)

    def lose_power(self):
        self._machine.kill()


class Chaos:
    def __init__(self, controller, history, hosts, postgres, scheduler, submit_job):
        self._controller, self._history, self._hosts = controller, history, hosts
        self._postgres, self._cluster, self._submit_job = postgres, scheduler, submit_job
        self._locks, self._waited = defaultdict(threading.Lock), defaultdict(int)

    def sweep(self, strikes):
        """Run one sweep, wait until all that was struck is up again, and return the strikes that did not land."""
        seen, waiting, landing = len(self._history.entries()), list(strikes), []
        self._controller.start_sweep()
        sweep, started = self._controller.sweep, time.time()
        with ThreadPoolExecutor(max(1, len(strikes))) as threads:
            while sweep.poll() is None:
                assert time.time() < started + LONGEST_SWEEP, f"A sweep hangs: see {self._controller.log}."
                news = self._history.entries()[seen:]
                seen += len(news)
                moments = {entry["what"] for entry in news}
                for strike in [strike for strike in waiting if self._moment(strike) in moments]:
                    waiting.remove(strike)
                    landing.append((strike, threads.submit(self._land, strike, sweep)))
                time.sleep(0.02)
        missed = waiting + [strike for strike, landed in landing if not landed.result()]
        for strike in missed:
            self._waited[strike] += 1
        struck = [strike.kind for strike in strikes if strike not in missed and strike.kind != "job"]
        self._history.add("sweep", log=self._controller.log.name, since=started, status=sweep.returncode, struck=struck)
        return missed

    def _moment(self, strike):
        return strike.moment if self._waited[strike] < PATIENCE else "module"

    def _land(self, strike, sweep):
        time.sleep(strike.delay if self._waited[strike] <= PATIENCE else 0)
        # Jobs arrive only while the scheduler is up, or nobody would know whether it took them.
        with self._locks["scheduler" if strike.kind == "job" else strike.kind]:
            if sweep.returncode is not None:
                return False
            if strike.kind != "job":
                self._history.add("strike", kind=strike.kind, moment=self._moment(strike))
            getattr(self, f"_{strike.kind}")(strike)
        return True

    def _job(self, _):
        self._submit_job()

    def _kill(self, _):
        self._controller.kill()

    def _power(self, _):
        self._controller.lose_power()

    def _store(self, strike):
        self._postgres.crash()
        time.sleep(strike.length)
        self._postgres.start()

    def _scheduler(self, strike):
        with self._cluster.down():
            time.sleep(strike.length)

    def _ssh(self, strike):
        with ExitStack() as cables:
            for host in self._hosts:
                if host.name not in strike.spares:
                    cables.enter_context(host.ssh.unplugged())
            time.sleep(strike.length)
