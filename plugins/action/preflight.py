from dataclasses import replace

from ..plugin_utils.core.fabric import why_not_free
from ..plugin_utils.core.states import IN_SERVICE
from ..plugin_utils.core.steps import Task
from ..plugin_utils.core.suites import on_the_host
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage
from ..plugin_utils.stages.testing import run_tests


class ActionModule(HostStage):
    ACTS = False

    def perform(self) -> Result:
        record = self.tell(collection=self.look_again())
        obstacle = why_not_free(record) or ("This is check mode." if self.check_mode else "")
        tested = ""
        if not obstacle:
            tested = self._test(record.gpus)
            record = self.store.hosts([self.host])[self.host]
        faults = [fault.summary for fault in record.faults.values() if fault.severity.quarantines]
        doubts = [f"Not checked ({probe}): {why}" for probe, why in record.unchecked.items()]
        closed = [] if record.state in IN_SERVICE else [f"It is {record.state}."]
        reasons = faults or [*closed, *doubts, *filter(None, [tested])]
        passed = f"It passed the passive checks, and no test was run. {obstacle}" if obstacle else "It passed."
        return {"fit": not reasons, "msg": " ".join(reasons) or passed}

    def _test(self, gpus: int) -> str:
        """Why it did not pass, if it did not."""
        tests = on_the_host(self.policy.suite("preflight"))
        for last in (False, True):
            report = run_tests(self, Task.PREFLIGHT, tests, gpus)
            if not report.finished:
                return "Another pass is testing the host."
            self.tell(replace(report, finished=last))
            if judged := [event for event in self.this_pass.events if event.kind == "tests"]:
                break
        return "" if judged[-1].data["passed"] else judged[-1].summary
