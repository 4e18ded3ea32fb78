from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.testing import call


class ActionModule(GatedStage):
    TASK = Task.CHECK_TOOLS

    def act(self, claim: Claim) -> Result:
        answer = call(self, "health_tests", claim.step.tests, plan_only=True)
        missing = ", ".join(f"{' and '.join(names)} for {test}" for test, names in answer.get("missing", {}).items())
        self.tell(Report(self.TASK, claim.at, answer["msg"] if answer.get("failed") else "", missing))
        return {"msg": answer.get("msg") or (f"Missing: {missing}." if missing else "Nothing is missing.")}
