"""A host that shows a sign of trouble, and is still in service."""

from functools import partial

from .case import Case
from .evacuation import work_on
from .faults.model import Scope, Severity
from .ladder import next_repair
from .permission import withdraw_all
from .quarantine import quarantine
from .records import HostRecord
from .states import State
from .steps import Task
from .tracking import EVENT_LIFETIME, NEW_HARDWARE, UNREACHABLE, persists_at
from .validation_settings import WHILE_OPEN


def worries(record: HostRecord) -> list[str]:
    return list(dict.fromkeys(f.label for f in record.faults.values() if f.severity is not Severity.INFO))


def when_eligible(case: Case) -> None:
    if case.record.state is State.ELIGIBLE and (found := worries(case.record)):
        case.move(State.SUSPECT, f"Found {', '.join(found)}.")


def when_suspect(case: Case) -> None:
    record = case.record
    if not worries(record):
        case.move(State.ELIGIBLE, "Nothing is wrong any more.")
    elif not record.live_faults:
        withdraw_all(case, "the fault has cleared")
        # A warning can keep an incident open for weeks, and the next fault must count as new.
        case.incident.causes, case.incident.counted = {}, False
        watch(case)
        _test_if_idle(case)
    elif case.policy.mode == "observe":
        work = (
            f"wait for {', '.join(w.name for w in case.node.work)} to leave, " if case.node and case.node.work else ""
        )
        only_tests = all(fault.restarted or fault.name == NEW_HARDWARE for fault in record.live_faults)
        is_new = any(fault.name == NEW_HARDWARE for fault in record.live_faults)
        tests = "burn it in" if is_new else "test it"
        then = next_repair(case) or (tests if only_tests else "ask for investigation")
        case.hold("observe", f"Would quarantine it, {work}then {then}; gpufleet_mode is observe.", waits_for="platform")
    else:
        quarantine(case)


def _test_if_idle(case: Case) -> None:
    """Once for each warning about a GPU and each old event, which no probe will ever confirm or rule out."""
    record, incident, policy = case.record, case.incident, case.policy
    doubts = [
        key
        for key, fault in record.faults.items()
        if key not in incident.tested_for and fault.clear_since is None
        if (fault.old and fault.event and fault.severity.quarantines)
        or (fault.scope is Scope.GPU and fault.severity is Severity.WARNING)
    ]
    allowed = policy.test_suspects and policy.mode != "observe" and not case.fleet.record.pause
    # Someone who has closed the node may be working on it.
    if doubts and allowed and record.gpus and record.is_idle and not record.closed and work_on(case) is not None:
        done = partial(setattr, incident, "tested_for", (*incident.tested_for, *doubts))
        case.do(Task.VALIDATE, "It is suspect and idle, so its GPUs are tested.", done, tests=WHILE_OPEN)


def watch(case: Case) -> None:
    """Say what each fault that calls for nothing yet is waiting for."""
    for fault in case.record.faults.values():
        if fault.severity is Severity.INFO or (fault.confirmed and fault.clear_since is None):
            continue
        if fault.clear_since is not None:
            case.hold(
                "recovering", f"{fault.label} is clear, and must stay so.", fault.clear_since + case.policy.recovery
            )
        elif fault.event:
            why = "is old, and no probe confirms it" if fault.old else "alone calls for nothing"
            case.hold("watching", f"{fault.label} {why}.", fault.seen_since + EVENT_LIFETIME)
        elif not fault.severity.quarantines:
            case.hold("warning", f"{fault.label} is a warning, and repairs nothing.", waits_for="hardware")
        elif fault.name == UNREACHABLE and fault.last_seen >= persists_at(case, fault):
            reason = "It does not answer, but the fault may be the controller's: no other source says that it is down."
            case.hold("no_witness", reason, waits_for="platform")
        else:
            case.hold("persistence", f"{fault.label} must last before it quarantines.", persists_at(case, fault))
