from ..plugin_utils.core.steps import Task
from ..plugin_utils.report.outlook import summarise
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result

_CONTAINMENT = (Task.CORDON, Task.CHECK_TOOLS, Task.EVACUATE, Task.VERIFY_CHECKPOINT, Task.ASK)


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        records = self.store.records()
        hosts = [records.hosts[host] for host in self.variables["ansible_play_hosts_all"] if host in records.hosts]
        due = [host.name for host in hosts if any(step.task not in _CONTAINMENT for step in host.steps)]
        return {"due": due, **plain(summarise(hosts, records.fleet))}
