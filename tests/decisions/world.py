"""What is true of a host, whatever gpufleet believes. It shares no logic with the core."""

from dataclasses import dataclass, field, replace

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_events import Events
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import Message
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import NodeView
from gpufleet.standin.facts import healthy_facts, pci_address

WEIGHT = {"reset_gpu": 0, "reboot": 1, "power_cycle": 1, "reprovision": 2, "migrate": 3, "service": 4, "never": 5}


@dataclass
class Defect:
    """`what` is an Xid, a fault class, or `tests` for one that only a test finds."""

    what: int | str
    cure: str = "reset_gpu"
    gpu: int = 0


@dataclass
class Machine:
    name: str
    gpus: int
    boots: int = 0
    parts: int = 0
    """How often its GPUs were replaced."""
    driver: str = ""
    defects: list = field(default_factory=list)
    log: list = field(default_factory=list)
    """This boot's Xids, each with its GPU and time."""
    last_log: list = field(default_factory=list)
    """Those of the boot before, if its journal is kept."""
    down_until: float = 0
    repairing: bool = False
    """It is down for a repair, and not by itself."""
    dead: bool = False
    cut_off: bool = False
    """It runs, and the controller cannot reach it."""
    refuses: bool = False
    broken_probes: set = field(default_factory=set)
    runs_control: bool = False
    says: dict = field(default_factory=dict)
    """By probe, facts in place of a healthy host's."""
    speeds: list = field(default_factory=list)
    """What its next GEMM tests measure. The last figure stays."""
    errors: dict = field(default_factory=dict)
    """Why each kind of step fails here."""
    ours: bool = False
    theirs: bool = False
    restricted: bool = False
    excluded: set = field(default_factory=set)
    scheduler_says: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    processes: dict = field(default_factory=dict)
    saved: set = field(default_factory=set)
    """The jobs that have a new checkpoint or a replacement."""
    _facts: dict = field(default_factory=dict)

    def __repr__(self):
        return self.name

    @property
    def closed(self):
        return self.ours or self.theirs

    def is_up(self, now):
        return not self.dead and now >= self.down_until

    def gain(self, defect, now):
        self.defects.append(defect)
        self.show([defect], now)

    def show(self, defects, now):
        self.log += [(defect.what, defect.gpu, now) for defect in defects if isinstance(defect.what, int)]

    def restart(self, until, repairing=False, journal=False):
        self.repairing, self.last_log = repairing, self.log if journal else []
        self.boots, self.log, self.down_until, self.dead, self.processes = self.boots + 1, [], until, False, {}

    def repair(self, action, until, gpus=None):
        """A reset reaches only the GPUs that it names."""
        self.defects = [
            defect
            for defect in self.defects
            if WEIGHT[action] < WEIGHT[defect.cure] or (gpus is not None and defect.gpu not in gpus)
        ]
        self.parts += action == "migrate"
        if action != "reset_gpu":
            self.restart(until, repairing=True)

    def uuids(self):
        return [gpu["uuid"] for gpu in self._healthy()["probes"]["gpu"]["gpus"]]

    def view(self, now):
        work = tuple(replace(job, replaced=job.id in self.saved) for job in self.jobs.values())
        theirs = "cordoned by an administrator" if self.theirs else ""
        view = NodeView(now, ready=self.is_up(now), closed=self.closed, ours=self.ours, theirs=theirs, work=work)
        return replace(view, **self.scheduler_says)

    def collection(self, now, cursor):
        if self.cut_off or not self.is_up(now):
            return Collection(now, error="connection timed out", silent=True)
        if self.refuses:
            return Collection(now, error="permission denied")
        facts, boot_id = self._healthy(), f"{self.name}-boot-{self.boots}"
        conditions = [defect for defect in self.defects if isinstance(defect.what, str) and defect.what != "tests"]
        seen = {
            "site": {"reports": [{"fault": d.what, "summary": "", "device": pci_address(d.gpu)} for d in conditions]},
            "kernel_log": self._read_log(boot_id, cursor, now),
            "tenants": {"processes": list(self.processes.values())},
            "host": {"nvidia_library": self.driver} if self.driver else {},
            **{name: {"status": "error", "detail": "it broke", "reports": []} for name in self.broken_probes},
        }
        probes = {name: probe | seen.get(name, {}) | self.says.get(name, {}) for name, probe in facts["probes"].items()}
        return Collection(now, facts | {"boot_id": boot_id, "probes": probes}, runs_control=self.runs_control)

    def _healthy(self):
        if self.parts not in self._facts:
            self._facts[self.parts] = healthy_facts(f"{self.name}-{self.parts}", self.gpus)
        return self._facts[self.parts]

    def _read_log(self, boot_id, cursor, now):
        restarted = cursor and cursor["boot_id"] != boot_id
        events = _events(self.log, cursor["seq"] if cursor and not restarted else 0, boot_id, now)
        if restarted and self.last_log:
            events += _events(self.last_log, cursor["seq"], cursor["boot_id"], now)
        return {
            "since": cursor,
            "cursor": {"boot_id": boot_id, "seq": len(self.log), "usec": int(now * 1e6)},
            "events": events,
        }


def _events(log, read, boot_id, now):
    events = Events()
    for seq, (xid, gpu, at) in list(enumerate(log, 1))[read:]:
        events.add(Message("xid", xid, pci_address(gpu)), f"NVRM: Xid: {xid}", int(at * 1e6), seq)
    return [event | {"boot_id": boot_id} for event in events.facts(now)]
