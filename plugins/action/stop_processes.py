from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage, NoAnswerError

_WAIT = 10


class ActionModule(GatedStage):
    TASK = Task.STOP_PROCESSES

    def act(self, claim: Claim) -> Result:
        if claim.record.silent:
            return {"msg": "The host does not answer, so its repair will end them."}
        processes = [move.workload.id for move in claim.step.moves if move.workload]
        try:
            result = self.module("stop_processes", _WAIT, root=self.policy.host_root, processes=processes, wait=_WAIT)
        except NoAnswerError as error:
            return {"failed": True, "msg": str(error)}
        problem = result["msg"] if result.get("failed") else ""
        reports = [Report(self.TASK, claim.at, problem, move=move) for move in claim.step.moves]
        self.tell(*reports)
        self.tell(collection=self.look_again())
        return {"changed": not problem, "failed": bool(problem), "msg": problem or claim.step.reason}
