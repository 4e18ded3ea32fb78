import time

from ..plugin_utils.agenda import REPORT
from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.steps import Report, Task
from ..plugin_utils.stages.base import FleetStage, Result, nothing_due


class ActionModule(FleetStage):
    def perform(self) -> Result:
        if not (due := self.due(Task.CORDON)):
            return nothing_due(Task.CORDON)
        this_pass = self.begin(due)
        plan = this_pass.decide({host: Evidence(claim=Task.CORDON) for host in due})
        reasons, at = {step.host: step.reason for step in plan.claimed}, time.time()
        errors = {}
        for scheduler, hosts in this_pass.by_scheduler(reasons).items():
            nodes = {this_pass.node_name(host): host for host in hosts}
            try:
                failed = scheduler.block({node: reasons[host] for node, host in nodes.items()})
            except SchedulerError as error:
                failed = dict.fromkeys(nodes, str(error))
            errors.update({nodes[node]: cause for node, cause in failed.items()})
        this_pass.decide({host: Evidence(reports=[Report(Task.CORDON, at, errors.get(host, ""))]) for host in reasons})
        problems = [f"{host} could not be cordoned: {cause}" for host, cause in errors.items()]
        # Failing would end the run for every host, so one node's trouble is only a warning.
        if problems and errors.keys() >= {*self.hosts, *self.agenda.hosts(REPORT)}:
            raise SchedulerError(problems[0])
        return {"changed": len(reasons) > len(errors), "warnings": problems, "problems": problems}
