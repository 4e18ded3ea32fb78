"""Tests of a host that is in service. A miss opens an incident."""

from .case import Case
from .results import describe, judge, keep
from .steps import Report, Verdict
from .suites import on_the_host
from .tracking import raise_event
from .validation_settings import WHILE_OPEN


def preflight_reported(case: Case, report: Report) -> None:
    """An unfinished report is a first measurement, and a speed that misses in it will be measured once more."""
    judged = judge(case, report, on_the_host(case.policy.suite("preflight")))
    if judged.only_slow and not report.finished:
        return
    keep(case, judged, case.now - report.claimed_at)
    if judged.failures:
        raise_event(case, "test_failed", f"Pre-flight failed. {judged.failures}")


def fabric_reported(case: Case, report: Report) -> None:
    judged = judge(case, report, ())
    keep(case, judged, case.now - report.claimed_at)
    if judged.failures:
        raise_event(case, "rdma_test_failed", f"The fabric test failed. {judged.failures}")


def suspect_reported(case: Case, report: Report) -> None:
    """The host stayed open. Work that landed may have spoilt the test, which is then run when it is next idle."""
    judged = judge(case, report, WHILE_OPEN)
    # A process that only the driver lists, with no start time, may be the test itself, stuck on its way out.
    landed = (case.node and any(w.gpus for w in case.node.work)) or any(t.started for t in case.memory.tenants or ())
    if landed and not judged.passed:
        case.incident.tested_for = ()
        case.log("evidence", "Work landed during its test, so the test does not count.")
    elif judged.passed or judged.failures:
        keep(case, judged, case.now - report.claimed_at)
        if judged.failures:
            raise_event(case, "test_failed", f"It was suspect, and failed its test. {judged.failures}")
    else:
        case.log("evidence", f"It is suspect, and was not tested. {describe(judged.results, Verdict.ERROR)}")
