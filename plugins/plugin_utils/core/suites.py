"""Which tests a host must pass, given what was wrong with it and what it runs."""

from .case import Case
from .validation_settings import CROSS_HOST, PASSIVE_TESTS


def wanted(case: Case) -> list[str]:
    incident, policy = case.incident, case.policy
    causes = [fault.name for fault in incident.causes.values()]
    # A host whose fault cleared by itself proves only that, so that its jobs need not end first.
    repaired = case.record.live_faults or not causes or case.attempts
    restarted = any(fault.restarted for fault in incident.causes.values())
    suites = ["always", *causes]
    if repaired or restarted or incident.new_hardware:
        suites += ["repair", *policy.workloads, *incident.work_kinds]
        suites += ["recurrence"] if len(case.record.quarantines) > 1 else []
        suites += ["burn_in"] if incident.new_hardware else []
    return list(
        dict.fromkeys([*policy.suite(*suites), *(t for name in causes for t in policy.fault_class(name).tests)])
    )


def on_the_host(tests: list[str]) -> tuple[str, ...]:
    return tuple(test for test in dict.fromkeys(tests) if test not in PASSIVE_TESTS and test != CROSS_HOST)


def tests_for(case: Case) -> tuple[str, ...]:
    return on_the_host(wanted(case))


def passive_tests_for(case: Case) -> tuple[str, ...]:
    return tuple(test for test in wanted(case) if test in PASSIVE_TESTS)
