from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage


class ActionModule(GatedStage):
    TASK = Task.RESTORE

    def act(self, claim: Claim) -> Result:
        try:
            self.this_pass.scheduler(self.host).unblock(self.this_pass.node_name(self.host))
        except SchedulerError as error:
            return self.done(claim, str(error))
        return self.done(claim)
