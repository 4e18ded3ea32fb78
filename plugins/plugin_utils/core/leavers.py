"""Hosts that leave the fleet with an incident open, as when a node is deleted.

A sweep sees a slice, so it cannot tell that a host is gone, and a node that comes back may still carry our block. So
the incident is not closed. It rests, and counts for nothing, until a sweep asks about the host again.
"""

from collections.abc import Mapping, Sequence

from .capacity import is_sound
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
        # A denial stands, and so does a wait under the cap. Anything else is asked for again.
        incident.requests = [one for one in incident.requests if (one.denied if one.answer else one.quiet)]
        incident.emergency, incident.wants_room = None, False
        if incident.untidy:
            reason = (
                f"{reason.rstrip('.')}. A sweep of its cluster, outside observe mode, takes back any spare replica or "
                f"checkpoint request for {', '.join(workload.name for workload in incident.work) or 'its work'}."
            )
    draft.log("left", reason, record, state=record.state, gone=True)


def note_return(case: Case, swept_at: float) -> None:
    record = case.record
    if record.incident:
        record.incident.missed_at, record.incident.forgotten = None, False
    if record.left_at is not None and swept_at >= record.left_at:
        record.left_at = None
        case.log("left", "It is in the fleet again.", state=record.state, gone=False)


def stand_in(fleet: Fleet, cases: Sequence[Case]) -> Case | None:
    """A healthy host through which to undo what was changed for the evacuation of one that nobody sweeps any more."""
    if not any(
        host.incident.paused_admissions or (host.incident.untidy and host.left_at is not None)
        for host in fleet.open
        if host.incident
    ):
        return None
    healthy = (case for case in cases if is_sound(case.record) and case.policy.mode != "observe")
    return next((case for case in healthy if _leftovers(case)), None)


def undo_leftovers(case: Case) -> None:
    due = _leftovers(case)
    for report in case.evidence.reports:
        if (move := report.move) and move in due and report.error:
            case.log("failure", f"Could not {_task(move, due[move])}: {report.error}")
        elif move and move in due:
            case.log("move", f"Done: {_task(move, due[move])}.")
            for incident in (_incident_of(case.draft, host) for host in due.pop(move)):
                incident.untidy &= move.verb is not Verb.TIDY
                incident.paused_admissions &= move.verb is not Verb.RESUME_ADMISSIONS
    if due:
        case.do(Task.EVACUATE, f"To do: {'; '.join(_task(*each) for each in due.items())}.", moves=tuple(due))


def _task(move: Move, hosts: list[str]) -> str:
    what = "take back the spare replicas and checkpoint requests" if move.text else "resume the admissions paused"
    return f"{what} for {', '.join(hosts)}"


def _leftovers(case: Case) -> dict[Move, list[str]]:
    """What this host's scheduler can undo, and for which hosts."""
    policy, due, pausing = case.policy, {}, []
    for host in case.fleet.open:
        incident = host.incident
        if not (incident and host.scheduler == policy.scheduler and incident.cluster in ("", policy.cluster)):
            continue
        # A host that is only swept seldom keeps its spare replicas, or they would never be ready when it is.
        if incident.untidy and host.left_at is not None:
            due[Move(Verb.TIDY, text=incident.node_name or host.name)] = [host.name]
        if incident.paused_admissions and incident.paused_queues in ((), policy.low_priority_queues):
            pausing.append(host)
    # One that is still swept resumes the admissions itself.
    since = case.now - 2 * policy.checkpoint_timeout
    if pausing and policy.low_priority_queues and all(h.left_at is not None or h.swept_at <= since for h in pausing):
        due[Move(Verb.RESUME_ADMISSIONS)] = [host.name for host in pausing]
    return due


def _incident_of(draft: Draft, host: str) -> Incident:
    incident = draft.edit(host).incident
    assert incident
    return incident
