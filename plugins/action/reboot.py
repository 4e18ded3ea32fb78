from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, NoAnswerError
from ..plugin_utils.stages.repair import RestartStage

_DEADLINE = 30


class ActionModule(RestartStage):
    TASK = Task.REBOOT

    def act(self, claim: Claim) -> Result:
        attempt = claim.record.attempts[-1]
        try:
            sent = self.module(
                "reboot",
                _DEADLINE,
                root=self.policy.host_root,
                boot_id=attempt.boot_id,
                attempt=int(attempt.started_at),
                command=list(self.policy.reboot_command),
            )
        except NoAnswerError:
            sent = {"failed": True}
        if sent.get("failed") and not sent.get("refused"):
            # A host that goes down may cut its answer off. Only its boot id can tell what happened.
            return self.await_return(claim, {"changed": True, "msg": claim.step.reason})
        return self.await_return(claim, self.done(claim, sent["msg"] if sent.get("refused") else ""))
