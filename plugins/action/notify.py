from ..plugin_utils.notifications.delivery import Delivery
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    def perform(self) -> Result:
        if not (routes := self.policy.routes):
            return {"skipped": True, "msg": "gpufleet_notify is not set."}
        done = Delivery(self.store, routes).run()
        # A service that is down must not stop a repair, so it is only a warning.
        return {"changed": bool(done.sent), "sent": done.sent, "warnings": done.problems, "problems": done.problems}
