from ..plugin_utils.core.states import IN_SERVICE
from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.testing import run_tests


class ActionModule(GatedStage):
    TASK = Task.VALIDATE

    def act(self, claim: Claim) -> Result:
        how: dict[str, object] = {"runs": self.policy.test_runs}
        if claim.record.state in IN_SERVICE:
            how = {"runs": 1, "give_way": True, "daemons": list(self.policy.ignored_processes)}
        for _ in ("measure", "measure again what missed"):
            report = Report(self.TASK, claim.at)
            if claim.step.tests:
                report = run_tests(self, self.TASK, claim.step.tests, claim.record.gpus, **how)
            if not report.finished:
                return {"held": True, "msg": "Another pass is testing the host."}
            # Load can bring a fault back, so the host is looked at again before the results count.
            incident = self.tell(report, collection=self.look_again()).incident
            if not (incident and incident.validation) or self.TASK in incident.validation.results:
                break
        return {"failed": True, "msg": report.error} if report.error else {"msg": claim.step.reason}
