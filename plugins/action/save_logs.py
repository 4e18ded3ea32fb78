from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.logs import LogsError, save_logs


class ActionModule(GatedStage):
    TASK = Task.SAVE_LOGS

    def act(self, claim: Claim) -> Result:
        collection = self.look_again()
        try:
            folder = save_logs(self, collection)
        except LogsError as error:
            return self.done(claim, str(error), collection)
        return self.done(claim, collection=collection, detail=str(folder))
