"""Runs the gpu_facts module with the controller's pynvml."""

from typing import Any

from ansible.errors import AnsibleActionFail
from ansible.plugins.action import ActionBase

from ..plugin_utils.core.errors import RepairError
from ..plugin_utils.probing import packed_pynvml


class ActionModule(ActionBase):  # type: ignore[misc]
    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        super().run(tmp, task_vars)
        try:
            arguments = {**self._task.args, "pynvml": packed_pynvml()}
        except RepairError as error:
            raise AnsibleActionFail(str(error)) from None
        try:
            return dict(self._execute_module("gpufleet.repair.gpu_facts", arguments, task_vars=task_vars))
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
