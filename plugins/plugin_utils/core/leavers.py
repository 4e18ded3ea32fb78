"""Hosts that leave the fleet with an incident open, as when a node is deleted.

A sweep sees a slice, so it cannot tell that a host is gone, and a node that comes back may still carry our block. So
the incident is not closed. It rests, and counts for nothing, until a sweep asks about the host again.
"""

from collections.abc import Mapping, Sequence

from .case import Case
from .draft import Draft
from .fleet import GONE_AFTER, Fleet
from .incident import Incident
from .records import HostRecord
from .states import IN_SERVICE, State
from .steps import Move, Task, Verb
from .values import HOUR

# After an outage of the controller every host is overdue, and the other slices need time to come by.
LAST_CALL = HOUR


def notice_leavers(fleet: Fleet, swept: Mapping[str, object]) -> None:
    draft = fleet.draft
    for host in fleet.open:
        overdue = max(host.swept_at, host.since) <= draft.now - GONE_AFTER and host.name not in swept
        # A retired host is expected to be away.
        if not (overdue and host.incident and host.left_at is None) or host.state is State.RETIRED:
            continue
        if host.incident.missed_at is None:
            _incident_of(draft, host.name).missed_at = draft.now
        elif draft.now >= host.incident.missed_at + LAST_CALL:
            record = draft.edit(host.name)
            leave(draft, record, "No sweep has asked about it for a day, so it has left the fleet.")
            if record.state not in IN_SERVICE:
                summary = (
                    f"It was {record.state} when it left the fleet. If the machine still exists, it may be faulty and "
                    "still closed: put it back in the inventory, and its incident goes on."
                )
                draft.log("page", summary, record, code="left")


def leave(draft: Draft, record: HostRecord, reason: str) -> None:
    record.left_at, record.steps, record.holds, record.unknown = draft.now, [], [], {}
    draft.fleet.onsets.pop(record.name, None)
    if incident := record.incident:
        # A denial stands. Anything else is asked for again.
        incident.requests = [request for request in incident.requests if request.answer and not request.answer.approved]
        incident.emergency, incident.wants_room = None, False
    draft.log("left", reason, record, state=record.state, gone=True)


def note_return(case: Case, swept_at: float) -> None:
    record = case.record
    if record.incident:
        record.incident.missed_at = None
    if record.left_at is not None and swept_at >= record.left_at:
        record.left_at = None
        case.log("left", "It is in the fleet again.", state=record.state, gone=False)


def stand_in(fleet: Fleet, cases: Sequence[Case]) -> Case | None:
    """A healthy host through which to resume the admissions that were paused for one that nobody sweeps any more."""
    pausing = [host for host in fleet.open if host.incident and host.incident.paused_admissions]
    if not pausing:
        return None
    healthy = (case for case in cases if case.record.state is State.ELIGIBLE and case.policy.mode != "observe")
    return next((case for case in healthy if case.policy.low_priority_queues and _abandoned(case)), None)


def resume_admissions(case: Case) -> None:
    hosts = _abandoned(case)
    reports = [report for report in case.evidence.reports if report.move and report.move.verb is Verb.RESUME_ADMISSIONS]
    if reports and not reports[0].error:
        for host in hosts:
            _incident_of(case.draft, host).paused_admissions = False
        case.log("move", f"Resumed the admissions that were paused for {', '.join(hosts)}.")
        return
    if reports:
        case.log("failure", f"Could not resume admissions: {reports[0].error}")
    reason = f"Resumes the admissions that were paused for {', '.join(hosts)}."
    case.do(Task.EVACUATE, reason, moves=(Move(Verb.RESUME_ADMISSIONS),))


def _abandoned(case: Case) -> list[str]:
    """Those that paused this host's queues, unless one that is still swept will resume them."""
    policy = case.policy
    pausing = [
        host
        for host in case.fleet.open
        if host.incident and host.incident.paused_admissions and host.scheduler == policy.scheduler
        if host.incident.paused_queues in ((), policy.low_priority_queues)
    ]
    since = case.now - 2 * policy.checkpoint_timeout
    unswept = [host.name for host in pausing if host.left_at is not None or host.swept_at <= since]
    return unswept if len(unswept) == len(pausing) else []


def _incident_of(draft: Draft, host: str) -> Incident:
    incident = draft.edit(host).incident
    assert incident
    return incident
