from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim
from ..plugin_utils.stages.providers import OutsideStage
from ..plugin_utils.stages.repair import RestartStage


class ActionModule(OutsideStage, RestartStage):
    TASK = Task.POWER_CYCLE

    def act(self, claim: Claim) -> Result:
        return self.await_return(claim, super().act(claim))
