from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        return {"names": {host: self._other_names(host) for host in self.hosts}}

    def _other_names(self, host: str) -> list[str]:
        address = self.variables["hostvars"][host].get("ansible_host", "")
        return [str(name) for name in plain([self.policy_of(host).node_name, address]) if name]
