from ..plugin_utils.preflight_rules import preflight_settings
from ..plugin_utils.stages.base import Result, Stage


class ActionModule(Stage):
    ACTS = False
    OPTIONS = {"path": {"type": "str", "required": True}, "python": {"type": "str", "default": ""}}  # noqa: RUF012

    def perform(self) -> Result:
        arguments = {**self.options, "settings": preflight_settings(self.policy)}
        return dict(self._execute_module("gpufleet.repair.preflight_program", arguments, task_vars=self.variables))
