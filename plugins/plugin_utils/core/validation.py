"""Proving a host healthy, and returning it. A host that came back is not yet restored."""

from dataclasses import asdict
from functools import partial

from . import limits
from .actions import REPAIRS, Action
from .case import Case
from .evacuation import work_on
from .permission import Permit, Question, permit, withdraw
from .quarantine import enter_quarantine, stays_closed, watch
from .records import Validation
from .repair import fail, start_validation
from .states import State
from .steps import Report, Result, Task, Verdict
from .suites import PASSIVE_TESTS, passive_tests_for, tests_for
from .tracking import REACH, close_events
from .values import show_duration

_LIGHT_REPAIRS = (Action.RESET_GPU, Action.REBOOT, Action.POWER_CYCLE)


def when_validating(case: Case) -> None:
    incident = case.incident
    if incident.validation is None or incident.validation.boot_id != case.record.boot_id:
        withdraw(case, lambda _: True, "the host has restarted since")
        incident.validation = Validation(case.now, case.record.boot_id)
    validation = incident.validation
    closed = stays_closed(case)
    if not (_no_fault(case, validation) and closed and _fully_seen(case) and _passed(case, validation)):
        return
    assert validation.passed_at is not None
    watched = observation(case)
    if (case.record.reached_at or 0) < validation.passed_at + watched:
        reason = f"It passed its tests, and is watched for {show_duration(watched)}."
        case.hold("observation", reason, validation.passed_at + watched)
        return
    possible = all([limits.not_paused(case), _scheduler_has_it_back(case)])
    if (authority := permit(case, Question(Action.RESTORE), possible)) and possible:
        case.do(Task.RESTORE, "It passed validation and observation.", partial(_restore, case, authority))


def observation(case: Case) -> float:
    record = case.record
    heavy = any(a.incident == case.incident.number and a.action not in _LIGHT_REPAIRS for a in record.attempts)
    return case.policy.observation * min(4, 1 + (max(0, len(record.quarantines) - 1) + heavy) / 2)


def _no_fault(case: Case, validation: Validation) -> bool:
    faults, settled_at = case.record.live_faults, validation.since + case.policy.settle
    if faults and validation.passed_at is None and case.now < settled_at and not any(f.event for f in faults):
        case.hold(
            "settling", f"{', '.join(fault.label for fault in faults)} may yet clear as it starts up.", settled_at
        )
    elif faults:
        fail(case, "Validation failed: " + " ".join(fault.summary for fault in faults), is_fault=False)
    elif any(fault.severity.quarantines and not fault.old for fault in case.record.faults.values()):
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


def _passed(case: Case, validation: Validation) -> bool:
    if validation.passed_at is not None:
        return True
    if errors := [_describe(result) for result in validation.results if result.verdict is Verdict.ERROR]:
        case.page("untested", f"A test that did not run is not a pass. {' '.join(errors)}", waits_for="hardware")
    tests, work = tests_for(case), work_on(case)
    busy = "work that cannot be seen" if work is None else ", ".join(w.name for w in work if w.gpus)
    if tests and busy:
        case.hold("work", f"Its tests need idle GPUs, and wait for {busy}.", waits_for="its owner")
    else:
        case.do(Task.VALIDATE, f"Tests: {', '.join((*passive_tests_for(case), *tests))}.", tests=tests)
    return False


def _scheduler_has_it_back(case: Case) -> bool:
    node, record = case.node, case.record
    if node is None or case.policy.scheduler == "none":
        return True
    doubts = {
        "does not hear from it": node.ready is False,
        "still shows its previous boot": bool(node.boot_id) and node.boot_id == case.memory.previous_boot_id,
        f"offers {node.gpus or 0:g} of its {record.gpus} GPUs": node.gpus is not None and node.gpus < record.gpus,
    }
    if found := [doubt for doubt, applies in doubts.items() if applies]:
        case.hold("scheduler", f"The scheduler {', and '.join(found)}.", waits_for="platform")
    return not found


def _describe(result: Result) -> str:
    return f"{result.test}{f' on {result.device}' if result.device else ''}: {result.detail.rstrip('.')}."


def validated(case: Case, report: Report) -> None:
    record, validation = case.record, case.incident.validation
    rechecked = record.state is State.AWAITING_APPROVAL and report.claimed_at >= record.since
    if not rechecked and (
        validation is None or validation.passed_at is not None or report.claimed_at < validation.since
    ):
        return
    ran = {result.test for result in report.results}
    missing = [
        Result(test, Verdict.ERROR, report.error or "it gave no result") for test in tests_for(case) if test not in ran
    ]
    results = (*report.results, *missing)
    failures = [_describe(result) for result in results if result.verdict is Verdict.FAIL]
    if rechecked:
        # A condition is present evidence already. An event that no test confirms is over.
        failures += [fault.summary for fault in record.live_faults if not fault.event]
    passed = not failures and all(result.verdict is Verdict.PASS for result in results)
    if passed:
        results = (*(Result(test, Verdict.PASS) for test in passive_tests_for(case)), *results)
    if passed or failures or validation is None or results != validation.results:
        summary = (
            f"Passed {', '.join(dict.fromkeys(result.test for result in results))}." if passed else "Did not pass."
        )
        case.log(
            "tests", summary, passed=passed, results=[asdict(r) for r in results], seconds=case.now - report.claimed_at
        )
    if failures:
        fail(case, f"Validation failed: {' '.join(failures)}", is_fault=True)
        return
    if passed and rechecked:
        close_events(case, (None, *REPAIRS), "did not show again under test")
        start_validation(case, "It passed the tests that a migration waited for.")
    if validation := case.incident.validation:
        validation.results, validation.passed_at = results, case.now if passed else None


def _restore(case: Case, authority: Permit) -> None:
    authority.use(case)
    case.log_action(Action.RESTORE, authority.by, "Return to service.")
    case.move(State.RESTORED, f"Signed off by {authority.by}.")


def when_restored(case: Case) -> None:
    incident = case.incident
    if faults := case.record.live_faults:
        enter_quarantine(case.draft, case.record, f"{faults[0].label} calls for quarantine again.")
    elif incident.restored_at is None:
        case.do(Task.RESTORE, "Removes gpufleet's block from the node.")
    elif not incident.untidy and not incident.paused_admissions:
        still = f"It is healthy, and stays closed by someone else: {case.node.theirs}." if case.node else ""
        case.move(State.ELIGIBLE, still if case.record.closed else "It is back in service.")


def unblocked(case: Case, report: Report) -> None:
    if report.error:
        case.log("failure", f"The block could not be removed: {report.error}")
    elif case.record.state is State.RESTORED:
        case.incident.restored_at = case.now
    else:
        # A new fault quarantined it while the block was being removed.
        case.incident.blocked_at = None
