from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.steps import Task
from ..plugin_utils.schedulers.trial import connect_trial
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage


class ActionModule(GatedStage):
    TASK = Task.RESTORE

    def act(self, claim: Claim) -> Result:
        assert claim.record.incident
        node, restricted = self.this_pass.node_name(self.host), claim.record.incident.restricted
        on_probation = restricted and self.policy.probation > 0 and not claim.step.undo
        try:
            if on_probation:
                connect_trial(self.policy).restrict(node)
            elif restricted:
                connect_trial(self.policy).lift(node)
            self.this_pass.scheduler(self.host).unblock(node)
        except SchedulerError as error:
            return self.done(claim, str(error))
        return self.done(claim, finished=not on_probation)
