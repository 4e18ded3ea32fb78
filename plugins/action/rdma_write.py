import time
from typing import Any, ClassVar

from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result, nothing_due
from ..plugin_utils.stages.fabric import End, Note
from ..plugin_utils.stages.host import LOGIN_TIME, HostStage, NoAnswerError
from ..plugin_utils.stages.testing import results_of


class ActionModule(HostStage):
    OPTIONS: ClassVar[dict[str, Any]] = {"state": {"type": "str", "choices": ["started", "finished"], "required": True}}

    def perform(self) -> Result:
        note = Note(self, End, self._task.delegate_to or self.host)
        if (end := note.take()) is None:
            return nothing_due(Task.CROSS_HOST)
        try:
            if self.options["state"] == "started" and not end.started_at:
                self._start(end)
            elif self.options["state"] == "finished" and end.job and not end.report:
                end.report = _report(self._wait(end))
        except NoAnswerError as error:
            end.report = _report({"failed": True, "msg": str(error)})
        note.put(end)
        # An end that fails says something about the pair, and must not take this host out of the play.
        return {"msg": end.report.error if end.report else ""}

    def _start(self, end: End) -> None:
        end.started_at = time.time()
        self._task.async_val = round(end.arguments["deadline"]) + LOGIN_TIME
        try:
            answer = self.module("health_tests", 0, **end.arguments)
        finally:
            self._task.async_val = 0
        end.job = "" if answer.get("failed") else answer["ansible_job_id"]
        end.report = None if end.job else _report(answer)

    def _wait(self, end: End) -> Result:
        job = {"jid": end.job, "_async_dir": self.get_shell_option("async_dir", "~/.ansible_async")}
        time.sleep(max(0, end.started_at + end.seconds - time.time()))
        while not (answer := self.module("ansible.legacy.async_status", 0, **job)).get("finished"):
            if answer.get("failed") or time.time() > end.started_at + end.arguments["deadline"] + LOGIN_TIME:
                return {"failed": True, "msg": answer.get("msg") or "it did not finish in time."}
            time.sleep(2)
        self.module("ansible.legacy.async_status", 0, **job, mode="cleanup")
        return answer


def _report(answer: Result) -> Report:
    error = answer["msg"] if answer.get("failed") else "another test has the host." if answer.get("busy") else ""
    return Report(Task.CROSS_HOST, 0, error, results=results_of(answer))
