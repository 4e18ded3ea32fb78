from typing import Any, ClassVar

from ..plugin_utils.core.errors import InputError, RefusedError
from ..plugin_utils.core.states import State
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage
from ..plugin_utils.stages.ordering import order_from_play


class ActionModule(HostStage):
    _requires_connection = False
    OPTIONS: ClassVar[dict[str, Any]] = {"reason": {"type": "str", "required": True}}

    def perform(self) -> Result:
        if len(self.variables["ansible_play_hosts_all"]) > 1:
            raise InputError("Hosts are retired one at a time, and this play has several.")
        if not (reason := str(self.options["reason"]).strip()):
            raise InputError("Say why the host is retired. The vendor reads it.")
        if self.policy.mode == "observe":
            raise RefusedError("gpufleet_mode is observe, so its node would stay open. Add -e gpufleet_mode=approve.")
        record = self.this_pass.store.hosts([self.host]).get(self.host)
        # A repeat finishes what an earlier run left undone.
        if new := record is None or record.state is not State.RETIRED:
            order_from_play(self, lambda orders: orders.retire(self.host, reason))
        self.tell()
        return {"changed": new}
