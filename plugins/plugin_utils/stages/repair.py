"""What every repair shares."""

import time
from pathlib import Path
from typing import Any, ClassVar

from ..core.errors import RefusedError
from ..core.records import HostRecord
from ..core.steps import Report, Task
from .base import Result
from .host import Claim, GatedStage

_POLL_EVERY = 2


class RepairStage(GatedStage):
    def prepare(self, record: HostRecord) -> None:
        incident = record.incident
        if incident and incident.logs_at is not None and not Path(incident.logs).is_dir():
            cause = f"{incident.logs} is gone"
            self.tell(Report(Task.SAVE_LOGS, time.time(), cause))
            raise RefusedError(f"No {self.TASK} without saved logs: {cause}.")


class RestartStage(RepairStage):
    OPTIONS: ClassVar[dict[str, Any]] = {"wait": {"type": "float", "default": 60}}

    def await_return(self, claim: Claim, result: Result) -> Result:
        """A host that takes longer is left to a later pass, so that a slow repair never delays detection."""
        give_up = time.monotonic() + self.options["wait"]
        while not result.get("failed") and time.monotonic() < give_up:
            self._connection.reset()
            collection = self.look_again()
            if collection.facts and collection.facts["boot_id"] != claim.record.attempts[-1].boot_id:
                self.tell(collection=collection)
                break
            time.sleep(_POLL_EVERY)
        return result
