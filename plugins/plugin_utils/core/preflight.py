"""A check of a host that is in service. A miss opens an incident."""

from .case import Case
from .results import judge, keep
from .steps import Report
from .suites import on_the_host
from .tracking import raise_event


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
    """The host stays open to jobs, and one that lands may slow a test, so a speed that misses is only logged."""
    judged = judge(case, report, on_the_host(case.policy.suite("suspect")))
    keep(case, judged, case.now - report.claimed_at)
    if judged.failures and not judged.only_slow:
        raise_event(case, "test_failed", f"It was suspect, and failed its test. {judged.failures}")
