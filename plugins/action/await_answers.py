import os
import time
from typing import Any, ClassVar

from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import FleetStage, Result

_POLL_EVERY = 0.1


class ActionModule(FleetStage):
    OPTIONS: ClassVar[dict[str, Any]] = {"wait": {"type": "float", "default": 600}}

    def perform(self) -> Result:
        # An event handler that puts requests to a person says since when it has been listening.
        attended_since = os.environ.get("GPUFLEET_ATTENDED")
        if not attended_since or not (asking := self.due(Task.ASK)):
            return {"skipped": True, "msg": "Nobody is being asked. A later pass takes up the answer."}
        give_up = time.monotonic() + self.options["wait"]
        while self._unanswered(list(asking), float(attended_since)) and time.monotonic() < give_up:
            time.sleep(_POLL_EVERY)
        self.begin(asking).decide({host: Evidence() for host in asking})
        return {}

    def _unanswered(self, hosts: list[str], attended_since: float) -> bool:
        requests = (request for record in self.store.hosts(hosts).values() for request in record.open_requests)
        return any(not request.quiet and (request.deferred_at or 0) < attended_since for request in requests)
