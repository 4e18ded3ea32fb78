from ..plugin_utils.report.outlook import summarise
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        records = self.store.records()
        hosts = (records.hosts[host] for host in self.variables["ansible_play_hosts_all"] if host in records.hosts)
        return dict(plain(summarise(hosts, records.fleet)))
