from typing import Any, ClassVar

from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.stages.base import FleetStage, Result

_MOST_HOSTS = 1000


class ActionModule(FleetStage):
    ACTS = False
    OPTIONS: ClassVar[dict[str, Any]] = {"hosts": {"type": "list", "elements": "str", "required": True}}

    def perform(self) -> Result:
        hosts = [str(host) for host in self.options["hosts"][:_MOST_HOSTS]]
        if not hosts:
            return {"skipped": True, "msg": "No BMC is due."}
        from ..plugin_utils.bmc_round import read_bmcs  # Slow to import, and not needed by most sweeps.

        this_pass = self.begin(hosts)
        readings = read_bmcs({host: this_pass.policies[host] for host in hosts}, this_pass.store.memories(hosts))
        this_pass.decide({host: Evidence(bmc=reading) for host, reading in readings.items()})
        return {"read": len(readings), "unread": sum(bool(reading.error) for reading in readings.values())}
