"""Which tests a host must pass, given what was wrong with it."""

from .case import Case

# They need only the driver.
DEFAULT_TESTS = ("execution", "memory")
STRONGER_TESTS = ("bandwidth", "peer_to_peer")
# What a sweep proves without running anything, and the probes that must answer for it.
PASSIVE_TESTS = {
    "inventory": ("gpu", "pci"),
    "kernel_log": ("kernel_log",),
    "rdma": ("rdma",),
    "storage": ("disks", "nvme", "checkpoint"),
}


def _wanted(case: Case) -> list[str]:
    incident = case.incident
    repaired = any(attempt.incident == incident.number for attempt in case.record.attempts)
    wanted = ["inventory", "kernel_log", *(DEFAULT_TESTS if repaired or not incident.causes else ())]
    wanted += [test for fault in incident.causes.values() for test in case.policy.fault_class(fault.name).tests]
    if incident.new_hardware or (repaired and len(case.record.quarantines) > 1):
        wanted += [*DEFAULT_TESTS, *STRONGER_TESTS]
    return list(dict.fromkeys([*wanted, *case.policy.validation_commands]))


def tests_for(case: Case) -> tuple[str, ...]:
    """Those that run on the host."""
    return tuple(test for test in _wanted(case) if test not in PASSIVE_TESTS)


def passive_tests_for(case: Case) -> tuple[str, ...]:
    return tuple(test for test in _wanted(case) if test in PASSIVE_TESTS)
