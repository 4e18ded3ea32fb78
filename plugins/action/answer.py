from typing import Any, ClassVar

from ..plugin_utils.core.actions import Action
from ..plugin_utils.people import current_person, give_order
from ..plugin_utils.stages.base import FleetStage, Result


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
        person = current_person(str(self.variables.get("awx_user_name", "")))
        events = give_order(
            self.store,
            person,
            lambda orders: orders.answer(
                str(host), Action(action) if action else None, answer == "approve", str(note), force
            ),
        )
        return {"changed": True, "msg": " ".join(event.summary for event in events)}
