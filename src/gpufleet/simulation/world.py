"""A simulated host: its faults and its work, and what a sweep would see of them."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_events import Events
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import Message
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS, Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.evidence import Collection
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Report
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.tracking import UNREACHABLE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import FOREVER
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import NodeView, Workload
from gpufleet.standin.facts import healthy_facts, pci_address

from .scenario import Happening

# Most hosts are looked at only once.
_healthy_facts = lru_cache(maxsize=256)(healthy_facts)


@dataclass
class Defect:
    xid: int | None
    fault: str | None
    ends_at: float
    fixed_by: Action | None

    @classmethod
    def of(cls, event: Happening, now: float) -> "Defect":
        """One with a duration lasts that long. Any other yields to the first repair, unless it says otherwise."""
        fixed_by = event.fixed_by or (REPAIRS[0] if event.lasts is None else None)
        ends_at = FOREVER if event.lasts is None else now + event.lasts
        return cls(event.xid, event.fault, ends_at, fixed_by if isinstance(fixed_by, Action) else None)

    def survives(self, repair: Action) -> bool:
        return self.fixed_by is None or REPAIRS.index(repair) < REPAIRS.index(self.fixed_by)


@dataclass
class Job:
    workload: Workload
    ends_at: float
    ready_at: float = FOREVER
    """When its checkpoint is written, or its replacement serves."""


@dataclass
class Host:
    name: str
    gpus: int
    boots: int = 0
    migrations: int = 0
    closed: bool = False
    defects: list[Defect] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    down_until: float = 0
    pending: tuple[float, Report] | None = None
    """A repair or a validation under way: when it ends, and what it reports then."""
    _unread: list[int] = field(default_factory=list)
    _lines: int = 0
    _cursor: dict[str, Any] | None = None

    def log_xids(self, defects: list[Defect]) -> None:
        self._unread += [defect.xid for defect in defects if defect.xid]

    def repair(self, action: Action, until: float) -> None:
        self.defects = [defect for defect in self.defects if defect.survives(action)]
        self.migrations += action is Action.MIGRATE
        if action is not Action.RESET_GPU:
            self.boots, self.down_until, self._unread = self.boots + 1, until, []

    def expire(self, now: float) -> None:
        self.defects = [defect for defect in self.defects if defect.ends_at > now]
        self.jobs = [job for job in self.jobs if job.ends_at > now]

    def timers(self) -> list[float]:
        ends = [one.ends_at for one in self.defects] + [at for job in self.jobs for at in (job.ends_at, job.ready_at)]
        return [*ends, self.down_until, self.pending[0] if self.pending else FOREVER]

    def is_up(self, now: float) -> bool:
        return now >= self.down_until and all(defect.fault != UNREACHABLE for defect in self.defects)

    def view(self, now: float) -> NodeView:
        work = tuple(replace(job.workload, replaced=now >= job.ready_at) for job in self.jobs)
        return NodeView(now, ready=self.is_up(now), closed=self.closed, ours=self.closed, work=work)

    def collection(self, now: float) -> Collection:
        if not self.is_up(now):
            return Collection(now, error="connection timed out", silent=True)
        healthy = _healthy_facts(f"{self.name}-{self.migrations}", self.gpus)
        boot_id, probes = f"boot-{self.boots}", healthy["probes"]
        reports = [{"fault": defect.fault, "summary": "", "device": ""} for defect in self.defects if defect.fault]
        seen = {
            "site": {**probes["site"], "reports": reports},
            "kernel_log": {**probes["kernel_log"], **self._log(boot_id)},
        }
        return Collection(now, {**healthy, "boot_id": boot_id, "probes": probes | seen})

    def _log(self, boot_id: str) -> dict[str, Any]:
        events, since = Events(), self._cursor
        for xid in self._unread:
            self._lines += 1
            events.add(Message("xid", xid, pci_address(0)), f"NVRM: Xid: {xid}", self._lines, self._lines)
        self._unread, self._cursor = [], {"boot_id": boot_id, "seq": self._lines, "usec": self._lines}
        return {"since": since, "cursor": self._cursor, "events": [{**e, "boot_id": boot_id} for e in events.facts()]}
