import time
from collections.abc import Callable
from dataclasses import replace

from ..plugin_utils.core.errors import SchedulerError
from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.records import HostRecord
from ..plugin_utils.core.steps import Move, Report, Step, Task, Verb
from ..plugin_utils.passes import Pass
from ..plugin_utils.stages.base import FleetStage, Result, nothing_due
from ..plugin_utils.stages.peers import within_inventory

# One move can make the next possible, such as an eviction after the last long job has gone.
_ROUNDS = 4


class ActionModule(FleetStage):
    def perform(self) -> Result:
        changed = False
        if due := self.due(Task.EVACUATE):
            this_pass = self.begin(due)
            # One host at a time: what leaves one changes what may leave the next.
            changed = sum(_evacuate(this_pass, host, self._node_name) for host in due) > 0
        peers = {host: self._peers(record) for host, record in self.due(Task.VERIFY_CHECKPOINT).items()}
        return {"peers": peers, **({"changed": changed} if due or peers else nothing_due(Task.EVACUATE))}

    def _node_name(self, host: str) -> str:
        """A sliced job's inventory may lack the host."""
        return (host in self.variables["groups"]["all"] and self.policy_of(host).node_name) or host

    def _peers(self, record: HostRecord) -> list[str]:
        planned = [move for step in record.steps for move in step.moves if move.verb is Verb.VERIFY]
        checks = within_inventory(self, record, planned)
        if unread := [move for move in checks if not move.peer]:
            cause = "no healthy host in this run's inventory can check its checkpoint"
            reports = [Report(Task.VERIFY_CHECKPOINT, time.time(), cause, move=move) for move in unread]
            self.begin([record.name]).decide({record.name: Evidence(reports=reports)})
        return sorted({move.peer for move in checks if move.peer})


def _evacuate(this_pass: Pass, host: str, node_name: Callable[[str], str]) -> bool:
    tried: set[tuple[Verb, str]] = set()
    changed = False
    for _ in range(_ROUNDS):
        claimed = this_pass.decide({host: Evidence(claim=Task.EVACUATE)}).claimed
        reports = [_carry_out(this_pass, host, move, node_name) for move in _untried(claimed, tried)]
        tried.update(_identity(report.move) for report in reports if report.move)
        changed |= any(not report.error for report in reports)
        if not reports or not _untried(this_pass.decide({host: Evidence(reports=reports)}).steps, tried):
            break
    return changed


def _identity(move: Move) -> tuple[Verb, str]:
    return move.verb, move.workload.id if move.workload else ""


def _untried(steps: list[Step], tried: set[tuple[Verb, str]]) -> list[Move]:
    return [move for step in steps if step.task is Task.EVACUATE for move in step.moves if _identity(move) not in tried]


def _carry_out(this_pass: Pass, host: str, move: Move, node_name: Callable[[str], str]) -> Report:
    scheduler, node, work, at = this_pass.scheduler(host), this_pass.node_name(host), move.workload, time.time()
    avoid = [node_name(other) for other in move.avoid]
    try:
        if work is None:
            if move.verb is Verb.TIDY:
                scheduler.tidy(move.text or node)
            else:
                scheduler.set_admissions(paused=move.verb is Verb.PAUSE_ADMISSIONS)
        elif move.verb is Verb.NOTIFY:
            scheduler.notify(node, work, move.text)
        elif move.verb is Verb.REPLACE:
            scheduler.replace(node, work)
        elif move.verb is Verb.CHECKPOINT:
            scheduler.request_checkpoint(node, work, move.text)
        elif move.verb is Verb.EVICT:
            scheduler.evict(node, work, avoid=avoid)
        else:
            scheduler.evict(node, replace(work, replaced=False), force=move.verb is Verb.FORCE, avoid=avoid)
    except SchedulerError as error:
        return Report(Task.EVACUATE, at, str(error), move=move)
    return Report(Task.EVACUATE, at, move=move)
