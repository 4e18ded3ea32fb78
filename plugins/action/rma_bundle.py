import time
from pathlib import Path
from typing import Any, ClassVar

from ..plugin_utils.core.errors import RefusedError, RepairError
from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.states import State
from ..plugin_utils.report.rma import Dossier
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage
from ..plugin_utils.stages.logs import LogsError, logs_of, save_logs


class ActionModule(HostStage):
    OPTIONS: ClassVar[dict[str, Any]] = {"folder": {"type": "str", "default": ""}}

    def perform(self) -> Result:
        record = self.store.hosts([self.host]).get(self.host)
        if record is None or record.state is not State.RETIRED:
            raise RefusedError(f"{self.host} is not retired.")
        evidence = Evidence(collection := self.look_again())
        record = self.this_pass.decide({self.host: evidence}).records.hosts[self.host]
        gap = collection.error
        try:
            if collection.facts:
                save_logs(self, collection)
        except LogsError as error:
            gap = str(error)
        memory = self.store.memories([self.host]).get(self.host)
        dossier = Dossier(record, memory, self.store.events(self.host), logs_of(self), gap, time.time())
        try:
            bundle = dossier.write(Path(self.options["folder"] or logs_of(self)).expanduser().absolute())
        except OSError as error:
            raise RepairError(f"{self.host} is retired, but its bundle could not be written: {error}") from None
        node = evidence.node
        closed = self.policy.scheduler == "none" or bool(node and node.closed)
        work = [workload.name for workload in node.work] if node else []
        return {"changed": True, **plain({"bundle": bundle, "closed": closed, "work": work, "gap": gap})}
