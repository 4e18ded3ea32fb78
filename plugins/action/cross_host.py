import time

from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result, nothing_due
from ..plugin_utils.stages.fabric import Rounds, RoundStage


class ActionModule(RoundStage):
    def perform(self) -> Result:
        if not (due := self.due(Task.CROSS_HOST)):
            return nothing_due(Task.CROSS_HOST)
        plan = self.begin(due).decide({host: Evidence(claim=Task.CROSS_HOST) for host in due})
        if not plan.claimed:
            return {"held": True, "msg": "No host's cross-host test is due any more."}
        # A sliced job's inventory has only a part of the fleet.
        at_hand = set(self.variables["groups"]["all"])
        groups = [
            self.group(due[step.host].model, [step.host, *filter(at_hand.__contains__, step.peers)], only=step.host)
            for step in plan.claimed
        ]
        return self.advance(Rounds(groups, time.time()))
