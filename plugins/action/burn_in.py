from ..plugin_utils.core.faults.model import Severity
from ..plugin_utils.core.faults.xids import XIDS
from ..plugin_utils.core.records import HostRecord
from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import Claim, GatedStage
from ..plugin_utils.stages.testing import call, results_of


class ActionModule(GatedStage):
    TASK = Task.BURN_IN

    def prepare(self, record: HostRecord) -> None:
        self._under_way = bool(record.incident and record.incident.burning)

    def act(self, claim: Claim) -> Result:
        step = claim.step
        assert claim.record.incident
        answer = call(
            self,
            "burn_in",
            step.tests or ("execution",),
            run=step.run,
            state="stopped" if step.undo else "started",
            duration=claim.record.incident.burn_in_for,
            expected_gpus=claim.record.gpus,
            harmless_xids=[
                code
                for code, reading in XIDS.items()
                if self.policy.fault_class(reading.fault).severity is Severity.INFO
            ],
        )
        if answer.get("failed") and not answer.get("silent") and self._under_way:
            # Days of tests are not given up because one question about them failed.
            return {"failed": True, "msg": f"Its burn-in could not be followed: {answer['msg']}"}
        if answer.get("silent") or answer.get("running"):
            return {"msg": answer.get("msg") or f"{step.reason} It has done {answer['rounds']} rounds."}
        report = Report(
            self.TASK, claim.at, answer["msg"] if answer.get("failed") else "", step.run, results=results_of(answer)
        )
        self.tell(report, collection=self.look_again())
        return {"failed": True, "msg": report.error} if report.error else {"msg": "Its burn-in has ended."}
