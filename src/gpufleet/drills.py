"""The drills: a script plays the hardware, the users and the approver, and real sweeps do the rest."""

import os
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from queue import SimpleQueue

from rich.console import Console
from rich.text import Text

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import give_order
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store

from .runner import Json
from .standin.fleet import local_variables, share_folder, write_inventory
from .standin.host import StandinHost
from .standin.scheduler import StandinScheduler
from .sweeping import Sweep
from .terminal import print_event, text

# Real waits are minutes long. These are the same rules, with shorter times.
_QUICK = {
    "gpufleet_observation": "0s",
    "gpufleet_test_runs": 1,
    "gpufleet_max_repairs": 2,
    "gpufleet_faults": {"rdma_link_down": {"persistence": "1s"}},
}
_WHOLE_PATH = [
    "suspect",
    "quarantined",
    "evacuating",
    "awaiting_approval",
    "under_repair",
    "validating",
    "restored",
    "eligible",
]


def shut_in(home: Path) -> None:
    """Leave this process no way to the user's own inventory, cluster, store or Ansible settings."""
    for name in [name for name in os.environ if name.startswith(("ANSIBLE_", "GPUFLEET_", "KUBE", "XDG_"))]:
        del os.environ[name]
    (scratch := home / "tmp").mkdir()
    (home / "ansible.cfg").write_text("[defaults]\n")
    os.environ.update(
        ANSIBLE_CONFIG=str(home / "ansible.cfg"),
        ANSIBLE_HOME=str(scratch),
        ANSIBLE_REMOTE_TMP=str(scratch),
        TMPDIR=str(scratch),
    )
    tempfile.tempdir = None
    os.chdir(home)


def run_drills(home: Path, names: Sequence[str], out: Console) -> list[Json]:
    """They run at the same time, on one store, and are told one after the other."""
    stop = threading.Event()
    drills = [Drill(home, name, stop) for name in names]
    with ThreadPoolExecutor() as pool:
        results = [pool.submit(drill.run) for drill in drills]
        try:
            for drill in drills:
                for show in iter(drill.story.get, None):
                    show(out)
        finally:
            stop.set()
    return [result.result() for result in results]


class Drill:
    def __init__(self, home: Path, name: str, stop: threading.Event) -> None:
        self.name, self.folder, self._stop = name, home / name, stop
        self.story: SimpleQueue[Callable[[Console], None] | None] = SimpleQueue()
        self.hosts = {f"{name}-{n}": StandinHost.create(self.folder / f"{name}-{n}", switch="leaf-1") for n in (1, 2)}
        self.victim, self.spare = self.hosts
        self.hardware = self.hosts[self.victim]
        self.scheduler = StandinScheduler.create(self.folder / "scheduler", list(self.hosts))
        self.checkpoints = share_folder(self.folder / "checkpoints", self.hosts.values())
        self.store = Store(str(home / "store.db"))
        self.checks: dict[str, bool] = {}
        policy = {
            "gpufleet_mode": "approve",
            "gpufleet_scheduler": "command",
            "gpufleet_scheduler_command": self.scheduler.command,
            "gpufleet_checkpoint_dirs": [self.checkpoints],
            "gpufleet_expected_rdma_ports": 2,
            "gpufleet_store": str(self.store.location),
        }
        variables = {name: local_variables(host) for name, host in self.hosts.items()}
        self.inventory = write_inventory(self.folder / "inventory.json", variables, {**policy, **_QUICK})

    def run(self) -> Json:
        title, script = DRILLS[self.name]
        try:
            self._print(text(f"\nDrill {self.name}: {title}\n", "bold"))
            script(self)
            return self._judge()
        finally:
            self.story.put(None)

    def _judge(self) -> Json:
        events = self.store.events(self.victim)
        states = [event.data["state"] for event in events if event.kind == "state"]
        blocked = self.first("blocked")
        evacuating = next((event.at for event in events if event.data.get("state") == "evacuating"), 0)
        leaving = min(self.first(event) for event in ("notified", "checkpoint_requested", "evicted"))
        self.checks["Placement stopped before evacuation began"] = blocked < min(evacuating, leaving)
        self.checks["The host rebooted once, and its neighbour never"] = [h.boots for h in self.hosts.values()] == [
            1,
            0,
        ]
        self.checks["It went through every state, and is open again"] = (
            states == _WHOLE_PATH and not self.scheduler.closed(self.victim)
        )
        self._print()
        for check, passed in self.checks.items():
            self._print(text("  ok    " if passed else "  FAILED", "green" if passed else "bold red"), text(check))
        return {"name": self.name, "passed": all(self.checks.values()), "states": states, "checks": self.checks}

    def first(self, event: str) -> float:
        """When the scheduler itself first saw that happen to the faulty host."""
        entries = (entry for entry in self.scheduler.journal if (entry["event"], entry["node"]) == (event, self.victim))
        return float(next((entry["at"] for entry in entries), "inf"))

    def say(self, summary: str) -> None:
        self._print(text(f"{time.strftime('%H:%M:%S')}  > {summary}", "bold magenta"))

    def sweep(self, approving: bool = False) -> None:
        sweep = Sweep(self._show, self._approve if approving else None)
        sweep.run([f"--inventory={self.inventory}"], self._stop)
        self.checks.update(dict.fromkeys(sweep.problems, False))

    def _print(self, *parts: Text) -> None:
        self.story.put(lambda out: out.print(*parts))

    def _show(self, event: Json) -> None:
        # The state that follows an action says the same in fewer words.
        if event["kind"] != "action":
            self.story.put(lambda out: print_event(out, event))

    def _approve(self, request: Json) -> None:
        self.say(f"The operator approves: {request['brief']['what']}")
        give_order(
            self.store, Person("operator"), lambda o: o.answer(request["host"], None, True, number=request["number"])
        )


def _gpu(drill: Drill) -> None:
    drill.scheduler.submit("train", drill.victim)
    drill.hardware.xid(79)
    drill.hardware.set_gpu(0, lost=True)
    drill.say(f"A batch job runs on {drill.victim}, and one of its GPUs falls off the bus. A sweep starts.")
    drill.sweep()
    drill.say(f"A new job is submitted, and lands on {drill.scheduler.submit('next', gpus=1)}.")
    drill.checks["New work went elsewhere"] = drill.scheduler.where("next") == drill.spare
    drill.checks["Nothing rebooted under the job, or before approval"] = drill.hardware.boots == 0
    drill.scheduler.finish("train")
    drill.say("The batch job ends. A sweep starts.")
    drill.sweep(approving=True)


def _rdma(drill: Drill) -> None:
    drill.scheduler.submit("train", drill.victim, kind="checkpointable", checkpoint=f"{drill.checkpoints}/train")
    drill.hardware.set_port(1, state="DOWN")
    drill.say(f"A training job that can checkpoint runs on {drill.victim}, and a port goes down. A sweep starts.")
    drill.sweep()
    drill.checks["One look at a soft signal did not quarantine"] = not drill.scheduler.closed(drill.victim)
    drill.say("The port stays down. A sweep starts.")
    drill.sweep(approving=True)
    drill.checks["The job moved, with a checkpoint that its new host had read"] = (
        drill.scheduler.where("train") == drill.spare
    )


DRILLS: dict[str, tuple[str, Callable[[Drill], None]]] = {
    "gpu": ("a GPU falls off the bus under a batch job", _gpu),
    "rdma": ("an InfiniBand port goes down under a training job", _rdma),
}
