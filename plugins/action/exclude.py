import subprocess

from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage


class ActionModule(GatedStage):
    TASK = Task.EXCLUDE
    _requires_connection = False

    def act(self, claim: Claim) -> Result:
        step, policy = claim.step, self.policy
        argv = [*policy.device_command, "include" if step.undo else "exclude", self.this_pass.node_name(self.host)]
        try:
            ran = subprocess.run(
                [*argv, *step.devices],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=policy.scheduler_timeout,
                check=False,
            )
            problem = (
                f"exit status {ran.returncode}: {ran.stderr.decode(errors='replace')[-300:]}" if ran.returncode else ""
            )
        except OSError as error:
            problem = str(error)
        except subprocess.TimeoutExpired:
            problem = "it gave no answer in time"
        result = self.done(claim, problem, finished=step.undo)
        # The whole host is closed instead, so the play must go on for it.
        return {"warnings": [problem]} if problem and not step.undo else result
