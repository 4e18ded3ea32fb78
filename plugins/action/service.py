from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim
from ..plugin_utils.stages.repair import RepairStage


class ActionModule(RepairStage):
    TASK = Task.SERVICE

    def act(self, claim: Claim) -> Result:
        return {
            "changed": True,
            "msg": f"{self.host} is empty and ready. Afterwards, run: gpufleet serviced {self.host}",
        }
