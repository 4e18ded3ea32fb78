from ..plugin_utils.core.fabric import TOOL
from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.core.validation_settings import CROSS_HOST
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.testing import call


class ActionModule(GatedStage):
    TASK = Task.CHECK_TOOLS

    def act(self, claim: Claim) -> Result:
        asked = {TOOL if test == CROSS_HOST else test: test for test in claim.step.tests}
        answer = call(self, "health_tests", tuple(asked), plan_only=True)
        lacking = answer.get("missing", {})
        missing = ", ".join(f"{' and '.join(names)} for {asked[test]}" for test, names in lacking.items())
        self.tell(Report(self.TASK, claim.at, answer["msg"] if answer.get("failed") else "", missing))
        return {"msg": answer.get("msg") or (f"Missing: {missing}." if missing else "Nothing is missing.")}
