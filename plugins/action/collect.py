from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage


class ActionModule(HostStage):
    ACTS = False

    def perform(self) -> Result:
        # A host that gives no answer is evidence too, and must not end the play.
        collection = self.look(self.spool.cursor(self.host))
        self.spool.put(self.host, collection)
        return {"answered": collection.facts is not None, "msg": collection.error}
