"""What a person can tell gpufleet. An order changes only the records, and the next pass acts on them."""

from dataclasses import dataclass

from .actions import APPROVER, ERASES_DATA, REPAIRS, Action, Role
from .draft import Draft
from .errors import InputError, RefusedError
from .faults.catalogue import CATALOGUE
from .faults.model import Severity
from .incident import Answer, Attempt, Emergency, Fault, Incident, Request
from .leavers import leave
from .policy import XID_NAME
from .quarantine import enter_quarantine
from .records import HostRecord, Records, Review, Stop
from .states import IN_QUARANTINE, IN_SERVICE, State
from .text import nearest
from .tracking import NEW_HARDWARE
from .values import show_duration
from .work import work_key

# As many as a host's folder of faults can show.
_MOST_FORGIVEN = 64


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    groups: frozenset[str] = frozenset()


def _forgive_misses(record: HostRecord) -> None:
    """Only a later pre-flight removes the file of a miss, and a closed node runs none."""
    stamps = (fault.details["stamp"] for fault in record.faults.values() if "stamp" in fault.details)
    record.forgiven = (*record.forgiven, *stamps)[-_MOST_FORGIVEN:]


class Orders(Draft):
    def __init__(self, records: Records, now: float, person: Person) -> None:
        super().__init__(records, now, person.name)
        self.person = person

    def answer(
        self,
        host: str,
        action: Action | None,
        approve: bool,
        note: str = "",
        force: bool = False,
        number: int | None = None,
    ) -> None:
        """Answer the host's request for that action. `number` pins the very request that the person has read."""
        record = self._host(host)
        for request in self._answerable(record, action, approve, number):
            if approve and request.force and not force:
                raise RefusedError(f"{request.brief['what']} To accept that, approve it with force.")
            request.answer = Answer(approve, self.actor, self.now, note)
            request.possible_at = self.now if approve and request.possible else None
            if record.incident and request.action in REPAIRS:
                record.incident.denied_by = "" if approve else self.actor
            summary = (
                f"{self.actor} {'approved' if approve else 'denied'} {request.action}{f': {note}' if note else '.'}"
            )
            waited = self.now - request.opened_at
            self.log("answer", summary, record, request=request.number, approved=approve, waited=waited)

    def defer(self, host: str, number: int) -> None:
        """Leave a request open, and let the pass that waits for it go on."""
        for request in self._host(host).open_requests:
            if request.number == number:
                request.deferred_at = self.now

    def emergency(self, host: str, accepted_loss: str) -> None:
        self._require(Role.HARDWARE)
        record, incident = self._incident(host, State.EVACUATING, State.AWAITING_APPROVAL)
        if incident.denied_by:
            raise RefusedError(f"{incident.denied_by} denied a repair of {host}. Approve that request first.")
        if not accepted_loss.strip():
            raise InputError("An emergency must name the loss that you accept.")
        incident.emergency = Emergency(self.actor, self.now, accepted_loss, tuple(map(work_key, incident.work)))
        self.fleet.reviews.append(Review(host, incident.emergency))
        summary = f"{self.actor} declared an emergency, and accepts: {accepted_loss}"
        self.log("emergency", summary, record, work=[workload.name for workload in incident.work])

    def close_review(self, host: str, note: str) -> None:
        self._require(Role.PLATFORM)
        still_open = [review for review in self.fleet.reviews if review.host != host]
        if still_open == self.fleet.reviews:
            raise RefusedError(f"{host} has no open review.")
        self.fleet.reviews = still_open
        self.log("review", f"{self.actor} closed the review of the emergency: {note}", self.hosts.get(host))

    def quarantine(self, host: str, reason: str) -> None:
        self._require(Role.PLATFORM)
        record = self._host(host)
        if record.incident and record.incident.conflict:
            record.incident.blocked_at = None
            self.log("order", f"{self.actor} asked to close the node again: {reason}", record)
            return
        self._take_out(record, reason)
        assert record.incident
        record.incident.held_by, record.incident.unattended = self.actor, False
        # What was allowed before this person stepped in is asked for again.
        record.incident.requests, record.incident.emergency = [], None
        self.log("order", f"{self.actor} holds it in quarantine: {reason}", record)

    def burn_in(self, host: str, batch: str, duration: float) -> None:
        """Asking again for the same batch only follows it."""
        self._require(Role.HARDWARE)
        record = self.edit(host)
        if record.batch == batch:
            return
        if record.state not in IN_SERVICE:
            raise RefusedError(f"{host} is {record.state}. Burn-in starts on a host that has no open repair.")
        summary = f"{self.actor} asked for burn-in, in batch {batch}."
        self._take_out(record, summary)
        assert record.incident
        record.batch = record.incident.batch = batch
        record.incident.burn_in_for = duration
        record.faults[NEW_HARDWARE] = Fault.declared(NEW_HARDWARE, summary, "gpufleet", Severity.DEGRADED, self.now)

    def release(self, host: str, reason: str, false_positive: bool = False) -> None:
        """Return a host to service on this person's word alone."""
        self._require(Role.RESTORATION)
        record, incident = self._incident(host, State.SUSPECT, *(IN_QUARANTINE - {State.UNDER_REPAIR}))
        _forgive_misses(record)
        record.waived_in = record.boot_id
        record.faults, incident.requests, incident.emergency = {}, [], None
        record.steps, record.holds = [], []
        self.fleet.onsets.pop(host, None)
        if false_positive and incident.quarantined_at is not None:
            record.quarantines = record.quarantines[:-1]
        what = "marked the incident a false positive" if false_positive else "released it without validation"
        self.log("release", f"{self.actor} {what}: {reason}", record, false_positive=false_positive)
        self.move(record, State.ELIGIBLE if record.state is State.SUSPECT else State.RESTORED, "Released by hand.")

    def silence(self, host: str, fault: str, until: float, reason: str) -> None:
        self._require(Role.PLATFORM)
        record, fault = self._host(host), fault.strip().lower()
        known = {*CATALOGUE, *record.silenced, *(seen.name for seen in record.faults.values())}
        if fault not in known and not XID_NAME.fullmatch(fault):
            raise InputError(f"{fault} is neither a fault class nor xid_N.{nearest(fault, known)}")
        record.silenced = {name: end for name, end in {**record.silenced, fault: until}.items() if end > self.now}
        record.waived_in = record.boot_id
        if until > self.now:
            record.faults = {key: f for key, f in record.faults.items() if fault not in (f.name, f.policy_name)}
        span = f"for {show_duration(until - self.now)}" if until > self.now else "no longer"
        self.log("order", f"{self.actor} silenced {fault} {span}: {reason}", record, fault=fault, until=until)

    def retire(self, host: str, reason: str) -> None:
        self._require(Role.HARDWARE)
        record = self._host(host)
        self._take_out(record, reason)
        assert record.incident
        if record.state is State.UNDER_REPAIR:
            if record.holds_a_slot(self.now):
                raise RefusedError(f"The {record.attempts[-1].action} of {host} is under way. Retire it afterwards.")
            record.attempts[-1].finished_at = self.now
        record.incident.requests, record.incident.validation, record.steps, record.holds = [], None, [], []
        self.log("action", f"{self.actor} retired it for RMA: {reason}", record, action=Action.RMA)
        self.move(record, State.RETIRED, "Out for RMA.")

    def serviced(self, host: str, note: str) -> None:
        """The work on its hardware is done, whether or not gpufleet asked for it."""
        self._require(Role.HARDWARE)
        waiting = (State.QUARANTINED, State.AWAITING_APPROVAL, State.UNDER_REPAIR, State.RETIRED)
        record, incident = self._incident(host, *waiting)
        if record.state is not State.UNDER_REPAIR:
            record.attempts.append(Attempt(Action.SERVICE, incident.number, self.now, None, record.boot_id))
            incident.requests = []
            self.move(record, State.UNDER_REPAIR, "Serviced by hand.")
        elif record.attempts[-1].action is not Action.SERVICE:
            raise RefusedError(f"The {record.attempts[-1].action} of {host} is under way, not a service.")
        record.attempts[-1].done_at, record.steps, record.holds = self.now, [], []
        _forgive_misses(record)
        self.log("order", f"{self.actor} finished its service: {note}", record)

    def forget(self, host: str, reason: str) -> None:
        """It is gone from the inventory. A sweep that still finds it there takes its incident up again."""
        self._require(Role.PLATFORM)
        record = self._host(host)
        if record.left_at is not None and (record.incident is None or record.incident.forgotten):
            raise RefusedError(f"{host} has left the fleet already.")
        if record.holds_a_slot(self.now):
            raise RefusedError(f"The {record.attempts[-1].action} of {host} is under way. Forget it afterwards.")
        leave(self, record, f"{self.actor} says that it has left the fleet: {reason}")
        if record.incident:
            record.incident.forgotten = True

    def pause(self, reason: str) -> None:
        self._require(Role.PLATFORM)
        self.fleet.pause = Stop(self.actor, self.now, reason)
        self.log("order", f"{self.actor} paused the fleet: {reason}")

    def resume(self) -> None:
        self._require(Role.PLATFORM)
        if self.fleet.pause is None:
            raise RefusedError("The fleet is not paused.")
        self.fleet.pause = None
        self.log("order", f"{self.actor} resumed the fleet.")

    def reset_breaker(self, reason: str) -> None:
        self._require(Role.PLATFORM)
        if self.fleet.breaker is None:
            raise RefusedError("The circuit breaker is not open.")
        self.fleet.breaker, self.fleet.onsets = None, {}
        self.log("order", f"{self.actor} reset the circuit breaker: {reason}")

    def dismiss(self, domain: str, reason: str) -> None:
        """The dependency is not the cause, so each host is repaired on its own."""
        self._require(Role.HARDWARE)
        dismissed = [shared for shared in self.fleet.shared if shared.domain == domain]
        if not dismissed:
            known = [shared.domain for shared in self.fleet.shared]
            raise InputError(f"No shared incident is open on {domain}.{nearest(domain, known)}")
        for shared in dismissed:
            self.fleet.shared.remove(shared)
            for fault in (fault for host in shared.hosts for fault in self.edit(host).faults.values()):
                fault.domains = () if fault.name == shared.fault else fault.domains
        self.log("order", f"{self.actor} ruled out {domain}: {reason}")

    def _take_out(self, record: HostRecord, reason: str) -> None:
        if record.state is State.ELIGIBLE:
            self.move(record, State.SUSPECT, reason)
        if record.state in IN_SERVICE or record.state is State.RESTORED:
            enter_quarantine(self, record, reason)
            self.log("action", f"Quarantine by hand: {reason}", record, action=Action.QUARANTINE)

    def _answerable(
        self, record: HostRecord, action: Action | None, approve: bool, number: int | None
    ) -> list[Request]:
        standing = record.incident.requests if record.incident else []
        # A person may change their mind until the approval is used.
        open_ = [request for request in standing if not (request.approved if approve else request.denied)]
        actions = list(dict.fromkeys(request.action for request in open_))
        matching = [
            request for request in open_ if action in (None, request.action) and number in (None, request.number)
        ]
        if not matching:
            others = f" It asks for {' and '.join(actions)}." if actions else ""
            raise RefusedError(f"{record.name} has no open request{f' for {action}' if action else ''}.{others}")
        if len({request.action for request in matching}) > 1:
            raise InputError(f"{record.name} asks for {' and '.join(actions)}. Name the action to answer.")
        if approve and matching[0].action in ERASES_DATA and action is None and number is None:
            raise InputError(f"{record.name} asks for {matching[0].action}, which erases its data. Name that action.")
        own = [r for r in matching if r.owner and (r.owner == self.actor or r.owner in self.person.groups)]
        if not own:
            self._require(APPROVER[matching[0].action])
        return own or matching

    def _require(self, role: Role) -> None:
        approvers = self.fleet.approvers
        known_as = {self.person.name, *(f"%{group}" for group in self.person.groups)}
        if approvers and known_as.isdisjoint(approvers.get(role, ())):
            holders = ", ".join(approvers.get(role, ())) or "only the work's owner"
            raise RefusedError(f"{self.actor} does not hold the {role} role. gpufleet_approvers gives it to {holders}.")

    def _host(self, host: str) -> HostRecord:
        if host not in self.hosts:
            raise InputError(f"No sweep has seen a host named {host}.{nearest(host, self.hosts)}")
        return self.edit(host)

    def _incident(self, host: str, *states: State) -> tuple[HostRecord, Incident]:
        record = self._host(host)
        if record.incident is None or record.state not in states:
            wanted = " or ".join(state for state in State if state in states)
            raise RefusedError(f"{host} is {record.state}. That needs a host that is {wanted}.")
        return record, record.incident
