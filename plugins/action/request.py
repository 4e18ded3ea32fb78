from ..plugin_utils.core.steps import Task
from ..plugin_utils.report.outlook import request_view
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result, nothing_due


class ActionModule(FleetStage):
    def perform(self) -> Result:
        asking = self.due(Task.ASK).values()
        requests = [request_view(r.name, request) for r in asking for request in r.open_requests if not request.quiet]
        return {"requests": plain(requests)} if requests else nothing_due(Task.ASK)
