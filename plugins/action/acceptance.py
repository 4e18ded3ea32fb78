from typing import Any, ClassVar

from ..plugin_utils.report.acceptance import acceptance
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False
    OPTIONS: ClassVar[dict[str, Any]] = {"batch": {"type": "str", "required": True}}

    def perform(self) -> Result:
        batch = str(self.options["batch"]).strip()
        hosts = [record for record in self.store.records().hosts.values() if record.batch == batch]
        return {"report": plain(acceptance(batch, hosts, self.store.events(kinds=["tests"], mentions=batch)))}
