from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.steps import Task
from ..plugin_utils.schedulers.trial import connect_trial
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage


class ActionModule(GatedStage):
    TASK = Task.CANARY

    def act(self, claim: Claim) -> Result:
        assert claim.record.incident
        gpus = claim.record.gpus - len(claim.record.incident.excluded)
        try:
            result = connect_trial(self.policy).canary(self.this_pass.node_name(self.host), gpus)
        except SchedulerError as error:
            return self.done(claim, str(error))
        return self.done(claim, collection=self.look_again(), results=(result,))
