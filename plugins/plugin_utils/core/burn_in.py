"""Hours or days of tests for new hardware. They run detached on the host, and each pass asks how they are going."""

from dataclasses import replace
from functools import partial

from .case import Case
from .incident import Validation, summaries
from .outcomes import fail
from .results import judge, keep
from .states import State
from .steps import Report, Result, Task, Verdict
from .suites import tests_for
from .trials import has_passed, is_idle
from .values import show_duration

# After this many failures, no later pass is trusted without a person.
MOST_FAILURES = 2


def is_needed(case: Case) -> bool:
    return case.incident.new_hardware and _duration(case) > 0


def _duration(case: Case) -> float:
    return case.incident.burn_in_for or case.policy.burn_in


def passes(case: Case, validation: Validation) -> bool:
    if has_passed(case, validation, Task.BURN_IN):
        return True
    incident, run = case.incident, _run_id(case)
    if incident.burning == run:
        ends = incident.burning_since + _duration(case)
        case.hold("burn_in", "Its burn-in is under way.", ends if case.now < ends else None, "its burn-in")
        case.do(Task.BURN_IN, "Asks how its burn-in is going.", tests=tests_for(case), run=run)
    elif not incident.burning and is_idle(case):
        reason = f"Burn-in for {show_duration(_duration(case))}."
        case.do(Task.BURN_IN, reason, partial(_begin, case, run, reason), tests=tests_for(case), run=run)
    return False


def _run_id(case: Case) -> str:
    validation = case.incident.validation
    current = validation and case.record.state is State.VALIDATING
    return f"{case.incident.number}-{validation.since:.0f}-{validation.runs}" if validation and current else ""


def _begin(case: Case, run: str, reason: str) -> None:
    case.incident.burning, case.incident.burning_since = run, case.now
    case.incident.burn_in_for = _duration(case)
    case.log("burn_in", reason, batch=case.incident.batch)


def stop_if_overtaken(case: Case) -> None:
    """A fault or a person has ended the validation that the burn-in was part of."""
    if (run := case.incident.burning) and run != _run_id(case) and not case.record.silent:
        case.do(Task.BURN_IN, "Stops its burn-in.", run=run, undo=True)


def reported(case: Case, report: Report) -> None:
    incident = case.incident
    if report.detail != incident.burning or not report.finished:
        return
    validation = incident.validation if incident.burning == _run_id(case) else None
    if validation is None:
        why = summaries(case.record.live_faults) or "It was cut short."
        report = replace(report, results=(Result("burn_in", Verdict.FAIL, why),))
    judged = judge(case, report, tests_for(case) if validation else ())
    keep(case, judged, case.now - incident.burning_since, burn_in=incident.batch or "repairs")
    incident.burning = ""
    incident.failed_burn_ins += bool(judged.failures)
    if validation:
        validation.results[Task.BURN_IN] = judged.results
        validation.runs += 1
        if judged.failures:
            fail(case, f"Burn-in failed. {judged.failures}", is_fault=True, for_a_person=judged.only_slow)
