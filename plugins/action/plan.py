from ..plugin_utils.agenda import BMC
from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.preload import import_noted
from ..plugin_utils.report.outlook import summarise
from ..plugin_utils.spool import plain
from ..plugin_utils.stages.base import FleetStage, Result

# Ansible's main process imports this file after the probes, whose forks are many and cheaper while it is small.
import_noted()


class ActionModule(FleetStage):
    ACTS = False

    def perform(self) -> Result:
        collections = self.spool.take(self.hosts)
        evidence = {host: Evidence(collections.get(host)) for host in self.hosts}
        plan = self.begin(self.hosts).decide(evidence)
        errors = [seen.node.error for seen in evidence.values() if seen.node and seen.node.error]
        if len(errors) == len(evidence):
            raise SchedulerError(f"The evidence is stored, but nothing is done without the scheduler: {errors[0]}")
        if not self.check_mode:
            self.agenda.add(BMC, plan.bmc_due[:1])  # The play needs only one host to run on.
        due = [] if self.check_mode else sorted({step.host for step in plan.steps})
        summary = summarise((plan.records.hosts[host] for host in evidence), plan.records.fleet)
        return {"due": due, "bmc_due": plan.bmc_due, **plain(summary)}
