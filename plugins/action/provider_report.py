from typing import Any, ClassVar

from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage


class ActionModule(HostStage):
    _requires_connection = False
    OPTIONS: ClassVar[dict[str, Any]] = {
        "call": {"type": "dict", "required": True},
        "handle": {"type": "str", "default": ""},
        "done": {"type": "bool", "default": False},
        "error": {"type": "str", "default": ""},
        "failure": {"type": "str", "default": ""},
    }

    def perform(self) -> Result:
        call, handle, done, error, failure = (self.options[name] for name in self.OPTIONS)
        task, note = Task(call["task"]), ""
        if failure and task is Task.POLL:
            note = f"Its provider is asked again at the next sweep, as {failure}."
        else:
            error = error or failure
        self.tell(Report(task, float(call["claimed_at"]), str(error), str(handle), note, finished=done))
        return {"failed": True, "msg": error} if error else {}
