from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, NoAnswerError
from ..plugin_utils.stages.repair import RepairStage

_LONGEST_RESET = 300
_RESTARTING_SERVICES = 90


class ActionModule(RepairStage):
    TASK = Task.RESET_GPU

    def act(self, claim: Claim) -> Result:
        policy = self.policy
        deadline = min(_LONGEST_RESET, policy.reboot_timeout)
        try:
            reset = self.module(
                "reset_gpu",
                deadline + _RESTARTING_SERVICES,
                deadline=deadline,
                root=policy.host_root,
                uuids=list(claim.step.devices),
                boot_id=claim.record.boot_id,
                stop_services=list(policy.gpu_services),
            )
        except NoAnswerError as error:
            # It may still be running, so its slot is held until the deadline.
            return {"failed": True, "msg": str(error)}
        failure = reset["msg"] if reset.get("failed") else ""
        result = self.done(claim, failure, untouched=reset.get("attempted") is False)
        self.tell(collection=self.look_again())
        return result
