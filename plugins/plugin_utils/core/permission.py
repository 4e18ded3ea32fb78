"""Whether an action is allowed: by standing consent, or by one approval. Otherwise a person is asked."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from .actions import APPROVER, REPAIRS, Action
from .briefing import brief
from .case import Case
from .incident import Fault, Request
from .tracking import UNCURED

CONSENT = "consent"


@dataclass(frozen=True, slots=True)
class Permit:
    by: str
    request: Request | None = None

    def use(self, case: Case) -> None:
        if self.request:
            case.incident.requests.remove(self.request)


@dataclass(frozen=True, slots=True)
class Question:
    action: Action
    owner: str = ""
    scope: tuple[str, ...] = ()
    force: bool = False
    quiet: bool = False


def permit(case: Case, question: Question, possible: bool, objection: str = "") -> Permit | None:
    """The authority for an action, if there is any.

    `possible` says that nothing else holds it back, and `objection` why it must not run unattended this time.
    """
    request = _standing_request(case, question, possible)
    if request and request.answer:
        if request.answer.approved:
            return Permit(request.answer.by, request)
        note = f": {request.answer.note}" if request.answer.note else "."
        case.hold("denied", f"{request.answer.by} denied {question.action}{note}", waits_for=_approver(question))
        return None
    objection = objection or _why_not_unattended(case, question.action)
    if objection:
        _ask(case, question, request, possible, objection)
        return None
    if request:
        withdraw(case, lambda other: other is request, "it has consent now")
    return Permit(CONSENT)


def withdraw(case: Case, which: Callable[[Request], bool], why: str) -> None:
    for request in list(filter(which, case.incident.requests)):
        case.incident.requests.remove(request)
        what = "approval of" if request.approved else "request for"
        case.log("withdrawn", f"The {what} {request.action} is void: {why}.", request=request.number)


def withdraw_all(case: Case, why: str) -> None:
    withdraw(case, lambda _: True, why)


def _approver(question: Question) -> str:
    return question.owner or APPROVER[question.action]


def _standing_request(case: Case, question: Question, possible: bool) -> Request | None:
    request = next(
        (r for r in case.incident.requests if (r.action, r.owner) == (question.action, question.owner)), None
    )
    if request is None:
        return None
    if not request.denied and (question.force > request.force or not set(question.scope) <= set(request.scope)):
        withdraw(case, lambda other: other is request, "more would be lost than it said")
        return None
    request.possible = possible
    if request.approved:
        if possible and request.possible_at is None:
            request.possible_at = case.now
        if request.possible_at is not None and case.now >= request.possible_at + case.policy.approval_lapse:
            withdraw(case, lambda other: other is request, "it lapsed unused")
            return None
    return request


def _ask(case: Case, question: Question, request: Request | None, possible: bool, objection: str) -> None:
    action, incident = question.action, case.incident
    case.hold("approval", f"{action} needs approval: {objection}.", waits_for=_approver(question))
    if case.policy.mode == "observe":
        return
    text = brief(case, action, question.scope, question.force)
    if request:
        request.brief = text
        return
    incident.requests_made += 1
    number = incident.requests_made
    incident.requests.append(
        Request(
            number, action, case.now, question.owner, question.scope, question.force, question.quiet, text, possible
        )
    )
    summary = f"Asked {_approver(question)} to approve {action}: {objection}."
    case.log("request", summary, request=number, action=action, brief=text, quiet=question.quiet, force=question.force)


def _why_not_unattended(case: Case, action: Action) -> str:
    policy, disruptive = case.policy, action is not Action.RESTORE
    if policy.mode != "automatic":
        return f"gpufleet_mode is {policy.mode}"
    if not policy.automatic:
        return "gpufleet_automatic is false for this host"
    if case.incident.held_by:
        return f"{case.incident.held_by} quarantined this host by hand"
    if disruptive and case.incident.denied_by:
        return f"{case.incident.denied_by} denied a repair of this host"
    if disruptive and case.fleet.record.breaker:
        return "the circuit breaker is open"
    if action in REPAIRS and (dependent := _what_depends_on_it(case)):
        return dependent
    # A host that is down or has no driver looks the same when a person is working on it.
    logged = any(fault.event and not fault.restarted for fault in case.incident.causes.values())
    if disruptive and case.incident.was_closed and not logged:
        return "someone else had closed the node, and may be working on it"
    faults = _faults_to_consent_for(case, action)
    lacking = sorted({fault.policy_name for fault in faults if action not in _consented(case, fault)})
    if lacking or not faults:
        return f"there is no consent to {action} for {', '.join(lacking) or 'this incident'}"
    return ""


def _what_depends_on_it(case: Case) -> str:
    if case.record.runs_control:
        return "the controller or the store runs on this host"
    if daemons := case.memory.control_plane:
        return f"it is a control plane, and runs {' and '.join(daemons)}"
    return "it is a control plane" if case.node and case.node.control else ""


def _faults_to_consent_for(case: Case, action: Action) -> list[Fault]:
    faults, causes = case.record.live_faults, list(case.incident.causes.values())
    if action is Action.RESTORE:
        return causes
    if any(fault.name == UNCURED for fault in faults):
        faults = [fault for fault in faults if fault.name != UNCURED] + causes
    return [fault for fault in faults if fault.action]


def _consented(case: Case, fault: Fault) -> Collection[Action]:
    consent = case.policy.consent
    return consent.get(fault.policy_name, consent.get(fault.name, ()))
