from typing import Any, ClassVar

from ..plugin_utils.core.steps import Move, Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage, NoAnswerError
from ..plugin_utils.stages.peers import within_inventory


class ActionModule(GatedStage):
    TASK = Task.VERIFY_CHECKPOINT
    OPTIONS: ClassVar[dict[str, Any]] = {"wait": {"type": "float", "default": 15}}

    def act(self, claim: Claim) -> Result:
        # Only the peer that the plan names counts: the faulty host can read what nobody else can.
        moves = within_inventory(self, claim.record, claim.step.moves)
        reports = [self._verify(claim, move) for move in moves if move.peer == self._task.delegate_to]
        self.tell(*reports)
        return {"verified": bool(reports) and all(report.finished and not report.error for report in reports)}

    def _verify(self, claim: Claim, move: Move) -> Report:
        assert move.workload
        deadline = self.policy.checkpoint_timeout
        try:
            result = self.module(
                "verify_checkpoint",
                deadline,
                root=self.policy_of(move.peer).host_root,
                folder=move.workload.checkpoint,
                token=move.text,
                wait=self.options["wait"],
            )
        except NoAnswerError as error:
            result = {"failed": True, "msg": str(error)}
        problem = f"{move.peer} cannot read its checkpoint: {result['msg']}" if result.get("failed") else ""
        return Report(self.TASK, claim.at, problem, finished=bool(problem or result["verified"]), move=move)
