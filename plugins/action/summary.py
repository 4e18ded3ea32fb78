from ..plugin_utils.agenda import PHASES
from ..plugin_utils.report.outlook import summarise
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        records = self.store.records()
        hosts = [records.hosts[host] for host in self.variables["ansible_play_hosts_all"] if host in records.hosts]
        due = [host.name for host in hosts if any(step.task in PHASES["repair"] for step in host.steps)]
        return {"due": due, **plain(summarise(hosts, records.fleet))}
