from pydantic import TypeAdapter

from ..plugin_utils.core.steps import Result as TestResult
from ..plugin_utils.core.steps import Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage, NoAnswerError


class ActionModule(GatedStage):
    TASK = Task.VALIDATE

    def act(self, claim: Claim) -> Result:
        if not claim.step.tests:
            return self.done(claim, collection=self.look_again())
        policy, commands = self.policy, self.policy.validation_commands
        try:
            ran = self.module(
                "health_tests",
                policy.validation_timeout,
                root=policy.host_root,
                tests=list(claim.step.tests),
                commands={name: list(argv) for name, argv in commands.items()},
                expected_gpus=claim.record.gpus,
                deadline=policy.validation_timeout,
            )
        except NoAnswerError as error:
            ran = {"failed": True, "msg": str(error)}
        if ran.get("busy"):
            return {"held": True, "msg": "Another pass is testing the host."}
        results = TypeAdapter(tuple[TestResult, ...]).validate_python(ran.get("tests", ()))
        # Load can bring a fault back, so the host is looked at again before the results count.
        return self.done(claim, ran["msg"] if ran.get("failed") else "", self.look_again(), results=results)
