from typing import Any, ClassVar

from ..plugin_utils.core.actions import Action
from ..plugin_utils.stages.base import FleetStage, Result
from ..plugin_utils.stages.ordering import order_from_play


class ActionModule(FleetStage):
    ACTS = False
    OPTIONS: ClassVar[dict[str, Any]] = {
        "host": {"type": "str", "required": True},
        "action": {"type": "str", "choices": ["", *map(str, Action)], "default": ""},
        "answer": {"type": "str", "choices": ["approve", "deny"], "required": True},
        "note": {"type": "str", "default": ""},
        "force": {"type": "bool", "default": False},
    }

    def perform(self) -> Result:
        host, action, answer, note, force = (self.options[name] for name in self.OPTIONS)
        events = order_from_play(
            self,
            lambda orders: orders.answer(
                str(host).strip(), Action(action) if action else None, answer == "approve", str(note), force
            ),
        )
        return {"changed": True, "msg": " ".join(event.summary for event in events)}
