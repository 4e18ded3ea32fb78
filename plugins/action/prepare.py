from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        this_pass = self.begin(self.hosts)
        # Connecting sends nothing yet, and finds a missing kubeconfig before any host is touched.
        this_pass.by_scheduler(self.hosts)
        memories = this_pass.store.memories(self.hosts)
        self.spool.put_cursors({host: memory.baseline.get("kernel_log") for host, memory in memories.items()})
        return {"store": str(this_pass.store.location), "hosts": len(self.hosts)}
