"""Stopping work that will not leave in time. Each owner answers for their own."""

from collections.abc import Mapping
from dataclasses import dataclass

from . import limits
from .actions import Action
from .briefing import describe_work
from .case import Case
from .permission import Permit, Question, permit, withdraw
from .values import HOUR
from .work import WorkClass, Workload, work_key


@dataclass(frozen=True, slots=True)
class Interrupt:
    permit: Permit
    work: list[Workload]
    force: bool

    def begin(self, case: Case) -> None:
        self.permit.use(case)
        departures = [case.incident.departures[work_key(workload)] for workload in self.work]
        # Work that was interrupted before, and has not gone, is not lost a second time.
        lost = [w for w, departure in zip(self.work, departures, strict=True) if departure.interrupted_at is None]
        for departure in departures:
            departure.interrupted_at, departure.forced = case.now, self.force
            departure.told_to_stop_at, departure.refused, departure.obstacle = None, False, ""
        case.log_action(
            Action.INTERRUPT,
            self.permit.by,
            f"{'Force out' if self.force else 'Interrupt'} {'; '.join(describe_work(w, case.now) for w in self.work)}.",
            jobs=[workload.name for workload in lost],
            lost_gpu_hours=_gpu_hours_at_stake(case, lost),
            given_up=[workload.local_data for workload in self.work if workload.local_data],
            force=self.force,
        )


def interrupts(case: Case, overdue: Mapping[str, list[Workload]]) -> list[Interrupt]:
    """Those that are allowed now, given each owner's overdue work."""
    withdraw(case, lambda r: r.action is Action.INTERRUPT and r.owner not in overdue, "that work is not in the way")
    if not overdue or not limits.not_shared(case):
        return []
    possible, declared, allowed = limits.in_window(case), limits.emergency(case), []
    for owner, work in overdue.items():
        scope = tuple(map(work_key, work))
        force = any(case.incident.departures[key].refused for key in scope)
        if declared and not force and set(scope) <= set(declared.scope):
            authority: Permit | None = Permit(declared.by)
        else:
            authority = permit(
                case, Question(Action.INTERRUPT, owner, scope, force), possible, _objection(case, work, force)
            )
        if authority and possible:
            allowed.append(Interrupt(authority, work, force))
    return allowed


def _objection(case: Case, work: list[Workload], force: bool) -> str:
    if force:
        return "the work leaves only if it is forced, which consent never allows"
    if not all(case.fleet.room.take(case.record, w) for w in work if w.kind is not WorkClass.PROCESS):
        return "no healthy host has room to restart the work"
    return ""


def _gpu_hours_at_stake(case: Case, work: list[Workload]) -> float:
    """Since each one's last verified checkpoint, or else since its start, on all its nodes."""

    def hours(workload: Workload) -> float:
        saved = case.incident.departures[work_key(workload)].verified_at or workload.started_at
        return 0 if saved is None else max(0, case.now - saved) / HOUR

    # Several ranks of one group may share this host, and its other nodes count once.
    elsewhere = {workload.group or workload.id: hours(workload) * workload.group_gpus for workload in work}
    return sum(hours(workload) * workload.gpus for workload in work) + sum(elsewhere.values())
