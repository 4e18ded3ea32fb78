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
    }

    def perform(self) -> Result:
        call, handle, done, error = (self.options[name] for name in self.OPTIONS)
        self.tell(Report(Task(call["task"]), float(call["claimed_at"]), str(error), str(handle), finished=done))
        return {"failed": True, "msg": error} if error else {}
