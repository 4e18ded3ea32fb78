import time

from ..plugin_utils.core.waivers import for_the_probe
from ..plugin_utils.preload import note_imports
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        this_pass = self.begin(self.hosts)
        # Connecting sends nothing yet, and finds a missing kubeconfig before any host is touched.
        this_pass.by_scheduler(self.hosts)
        memories, records, now = this_pass.store.memories(self.hosts), this_pass.store.hosts(self.hosts), time.time()
        self.spool.put_arguments({host: for_the_probe(memories[host], records.get(host), now) for host in memories})
        note_imports()
        return {"store": str(this_pass.store.location), "hosts": len(self.hosts)}
