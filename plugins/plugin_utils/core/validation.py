"""Proving a host healthy. One that came back from its repair is not yet restored."""

from functools import partial

from . import burn_in, observation, trials
from .case import Case
from .evidence import REACH
from .incident import Validation, labels, summaries
from .outcomes import fail, hold_unconfirmed
from .permission import withdraw_all
from .quarantine import stays_closed
from .restoration import sign_off
from .steps import Task
from .suites import passive_tests_for
from .suspicion import watch
from .tracking import UNREACHABLE, was_just_seen
from .validation_settings import PASSIVE_TESTS


def when_validating(case: Case) -> None:
    validation = _current(case)
    if validation is None:
        return
    if (validation.canary_until or 0) > case.now:
        case.hold("canary", "Its canary job is running.", until=validation.canary_until)
        return
    closed = stays_closed(case)
    _catch_up_on_logs(case)
    if not (_no_fault(case, validation) and closed and _fully_seen(case)):
        return
    if validation.passed_at is None:
        own_tests_pass = burn_in.passes if burn_in.is_needed(case) else trials.host_tests_pass
        if not (own_tests_pass(case, validation) and trials.cross_host_test_passes(case, validation)):
            return
        validation.passed_at = case.now
    if observation.is_over(case, validation.passed_at) and trials.canary_passes(case, validation):
        sign_off(case)


def _current(case: Case) -> Validation | None:
    """A restart voids what was proved. One may be a person's or an installer's, but a second is a fault."""
    incident = case.incident
    validation = incident.validation
    assert validation, "a host enters this state through start_validation"
    if validation.boot_id != case.record.boot_id:
        withdraw_all(case, "the host has restarted since")
        if validation.restarts or incident.burning:
            fail(case, "Validation failed. The host restarted by itself.", is_fault=True)
        else:
            incident.validation = Validation(case.now, case.record.boot_id, restarts=1)
    return incident.validation


def _catch_up_on_logs(case: Case) -> None:
    """The journal of a host that hung or crashed tells why. It can be read only now, and no test waits for it."""
    incident = case.incident
    ended_unseen = any(fault.name == UNREACHABLE or fault.restarted for fault in incident.causes.values())
    if ended_unseen and not incident.logs_caught_up and REACH not in case.record.unknown:
        reason = "Saves the logs that could not be read before its restart."
        case.do(Task.SAVE_LOGS, reason, partial(setattr, incident, "logs_caught_up", True))


def _no_fault(case: Case, validation: Validation) -> bool:
    faults = [fault for fault in case.record.live_faults if was_just_seen(case, fault)]
    settled_at = validation.since + case.policy.settle
    if faults and validation.passed_at is None and case.now < settled_at and not any(f.event for f in faults):
        case.hold("settling", f"{labels(faults)} may yet clear as it starts up.", settled_at)
    elif faults:
        fail(case, f"Validation failed. {summaries(faults)}", is_fault=False)
    elif case.record.live_faults:
        hold_unconfirmed(case)
    elif any(fault.severity.quarantines and not (fault.old and fault.event) for fault in case.record.faults.values()):
        watch(case)
    else:
        return True
    return False


def _fully_seen(case: Case) -> bool:
    unknown, absent = case.record.unknown, case.memory.absent
    needed = {REACH, *(probe for test in passive_tests_for(case) for probe in PASSIVE_TESTS[test])}
    gaps = [f"{probe}: {why}" for probe, why in unknown.items() if probe.partition(":")[0] in needed]
    if case.record.gpus and "gpu" in absent:
        gaps.append(f"gpu: {absent['gpu']}")
    if gaps:
        case.hold("unknown", f"What cannot be checked does not pass. {' '.join(gaps)}", waits_for="platform")
    return not gaps
