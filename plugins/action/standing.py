from ..plugin_utils.report.standing import standing
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        return {"fleet": standing(self.store.records())}
