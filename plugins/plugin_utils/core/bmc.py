"""What a host's BMC says of it: when to ask, and what the answer means."""

from collections.abc import Iterable

from .case import Case
from .evidence import BMC, BmcReading
from .faults.examine import make_signal
from .states import State
from .tracking import follow
from .values import MINUTE

# The least time between two readings of a host in trouble: every sweep on the usual interval, and not every look.
TROUBLED_GAP = 4 * MINUTE
_FAULTS = {"Critical": "bmc_critical", "Warning": "bmc_warning"}


def due(cases: Iterable[Case]) -> list[str]:
    """Hosts in trouble come first, and then those that have waited longest."""
    records = [case.record for case in cases if case.policy.bmc_url and _is_due(case)]
    return [record.name for record in sorted(records, key=lambda one: (one.incident is None, one.bmc_at or 0))]


def _is_due(case: Case) -> bool:
    record, policy = case.record, case.policy
    if not policy.reads_bmc or record.state in (State.UNDER_REPAIR, State.RETIRED):
        return False
    # A BMC that failed is not pressed: wrong logins lock its account.
    troubled = record.incident is not None and BMC not in record.unknown
    gap = min(TROUBLED_GAP, policy.bmc_interval) if troubled else policy.bmc_interval
    return record.bmc_at is None or not record.bmc_at <= case.now < record.bmc_at + gap


def take_in(case: Case, reading: BmcReading) -> None:
    record, policy = case.record, case.policy
    if record.bmc_at is not None and reading.at < record.bmc_at <= case.now:
        return
    record.bmc_at, off = reading.at, reading.power == "Off"
    # Many give no health for a machine that is off.
    problem = reading.error or ("" if off or reading.health in ("OK", *_FAULTS) else "it does not rate its health")
    record.set_unknown(BMC, problem)
    if problem:
        return
    found = {}
    if reading.health in _FAULTS:
        found[_FAULTS[reading.health]] = f"Its BMC rates its health as {reading.health}. The BMC's event log says why."
    if off and record.silent:
        found["powered_off"] = "Its BMC says that it is powered off."
    signals = [make_signal(policy, fault, summary, BMC) for fault, summary in found.items()]
    follow(case, signals, () if off else {BMC}, reading.at)
