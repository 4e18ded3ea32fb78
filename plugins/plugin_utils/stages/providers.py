"""Repairs that are done from outside the host: by its BMC, or by the site's own task files."""

from pathlib import Path

from ..core.errors import InputError, ProviderError
from ..core.records import HostRecord, Memory
from ..core.steps import Task
from .base import Result, Stage
from .host import Claim, GatedStage
from .repair import RepairStage


def site_folder(stage: Stage, action: str) -> Path | None:
    """The site's task files for that action, if it has any."""
    if not (setting := getattr(stage.policy, f"{action}_tasks", "")):
        return None
    folder = Path(stage.variables.get("inventory_dir") or ".", Path(setting).expanduser()).absolute()
    if missing := [name for name in ("start.yml", "poll.yml") if not (folder / name).is_file()]:
        raise InputError(f"gpufleet_{action}_tasks names {folder}, which has no {' or '.join(missing)}.")
    return folder


def machine_of(stage: Stage) -> dict[str, str]:
    """The DMI serial and UUID that the host last reported."""
    memory = stage.store.memories([stage.host]).get(stage.host) or Memory()
    return {key: memory.identity.get(key, "") for key in ("serial", "uuid")}


def site_call(stage: GatedStage, tasks: Path, claim: Claim) -> Result:
    """The role learns which file to run only from here, so skipping the gate runs none."""
    call = {"tasks": str(tasks), "task": str(stage.TASK), "claimed_at": claim.at}
    return {"site": {**call, "handle": claim.record.attempts[-1].handle, "machine": machine_of(stage)}}


class OutsideStage(RepairStage):
    def prepare(self, record: HostRecord) -> None:
        super().prepare(record)
        self.folder = site_folder(self, self.TASK)
        if self.folder is None:
            from ..providers.redfish import Bmc  # Slow to import, and rarely needed.

            self.refusal = ""
            try:
                self.bmc = Bmc(self.policy)
                self.bmc.identify(**machine_of(self))
            except ProviderError as error:
                self.refusal = str(error)

    def act(self, claim: Claim) -> Result:
        if self.folder:
            return {"changed": True, "msg": claim.step.reason, **site_call(self, self.folder / "start.yml", claim)}
        try:
            if not self.refusal:
                (self.bmc.power_cycle if self.TASK is Task.POWER_CYCLE else self.bmc.reprovision)()
        except ProviderError as error:
            self.refusal = str(error)
        return self.done(claim, self.refusal, finished=False)
