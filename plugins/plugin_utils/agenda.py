"""Which hosts each play of a run is for. Ansible forks for every host in every task, so a play takes no other."""

from collections.abc import Collection, Iterable
from pathlib import Path
from urllib.parse import quote, unquote

from .core.draft import Plan
from .core.steps import Task

_CONTAINMENT = {Task.CORDON, Task.CHECK_TOOLS, Task.EVACUATE, Task.VERIFY_CHECKPOINT, Task.ASK}
PHASES = {
    "action": set(Task) - {Task.ASK},
    "approval": {Task.ASK},
    "repair": set(Task) - _CONTAINMENT,
    "provider": {Task.SAVE_LOGS, Task.REPROVISION, Task.MIGRATE, Task.POLL},
}
BMC, REPORT = "bmc", "report"


class Agenda:
    """An empty file for each host in each phase, since forks share nothing else. The gates never read it."""

    def __init__(self, run_folder: str) -> None:
        self._folder = Path(run_folder, "gpufleet-agenda")

    def follow(self, plan: Plan, hosts: Collection[str]) -> None:
        for host, record in plan.records.hosts.items():
            tasks = {step.task for step in record.steps}
            if host in hosts and (tasks or self._file(REPORT, host).exists()):
                self.add(REPORT, [host])
                for phase, its_tasks in PHASES.items():
                    if tasks & its_tasks:
                        self.add(phase, [host])
                    else:
                        self._file(phase, host).unlink(missing_ok=True)

    def add(self, phase: str, hosts: Iterable[str]) -> None:
        (self._folder / phase).mkdir(parents=True, exist_ok=True)
        for host in hosts:
            self._file(phase, host).touch()

    def hosts(self, phase: str) -> list[str]:
        return sorted(unquote(file.stem) for file in self._folder.glob(f"{phase}/*.due"))

    def _file(self, phase: str, host: str) -> Path:
        return self._folder / phase / f"{quote(host, safe='')}.due"
