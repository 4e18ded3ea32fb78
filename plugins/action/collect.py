from contextlib import suppress

from ..plugin_utils.core.errors import InputError
from ..plugin_utils.probing import packed_pynvml
from ..plugin_utils.stages.base import Result
from ..plugin_utils.stages.host import HostStage

# Ansible imports this file before it forks for each host, so pynvml is packed once. A fork reports any error.
with suppress(InputError):
    packed_pynvml()


class ActionModule(HostStage):
    ACTS = False

    def perform(self) -> Result:
        # A host that gives no answer is evidence too, and must not end the play.
        collection = self.look(**self.spool.arguments(self.host))
        self.spool.put(self.host, collection)
        return {"answered": collection.facts is not None, "msg": collection.error}
