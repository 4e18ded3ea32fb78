"""What holds an action back whatever its permission. Each check says why, and returns whether the way is clear."""

from .bursts import describe, shared_incident
from .case import Case
from .incident import Emergency
from .values import show_duration
from .windows import next_opening


def emergency(case: Case) -> Emergency | None:
    declared = case.incident.emergency
    return declared if declared and case.now < declared.at + case.policy.approval_lapse else None


def not_paused(case: Case) -> bool:
    if pause := case.fleet.record.pause:
        case.hold("paused", f"{pause.by} paused the fleet: {pause.reason}", waits_for="platform")
    return pause is None


def not_shared(case: Case) -> bool:
    if shared := shared_incident(case.fleet, case.record):
        case.hold("shared", describe(shared), waits_for="hardware")
    return shared is None


def witnessed(case: Case) -> bool:
    """For a host that was found lost: whether its silence is still its own."""
    if case.node and case.node.ready is True and case.policy.scheduler != "none":
        case.hold("no_witness", "It does not answer, but the scheduler hears from it again.", waits_for="platform")
    elif not case.fleet.last_contact:
        case.hold("no_witness", "It does not answer, and nor does most of the fleet.", waits_for="platform")
    else:
        return True
    return False


def in_window(case: Case) -> bool:
    policy = case.policy
    opens = next_opening(policy.windows, policy.timezone, case.now) if policy.windows else case.now
    if opens <= case.now or emergency(case):
        return True
    windows = ", ".join(map(str, policy.windows))
    case.hold("window", f"Waits for a maintenance window ({windows}, {policy.timezone}).", until=opens)
    return False


def cooled_down(case: Case) -> bool:
    last = next((attempt for attempt in reversed(case.record.attempts) if not attempt.untouched), None)
    if last is None or last.finished_at is None or emergency(case):
        return True
    until = last.finished_at + case.policy.cooldown
    if case.now < until:
        case.hold("cooldown", f"Cools down for {show_duration(case.policy.cooldown)} after its {last.action}.", until)
    return case.now >= until


def slot_free(case: Case) -> bool:
    fleet, record = case.fleet, case.record
    others = {host: pool for host, pool in fleet.slots.items() if host != record.name}
    in_pool = [host for host, pool in others.items() if pool and pool == record.pool]
    for where, holders, limit in (
        ("The fleet", list(others), fleet.policy.max_repairs.of(len(fleet.members), at_least=1)),
        (f"Pool {record.pool}", in_pool, fleet.policy.max_pool_repairs if record.pool else 1),
    ):
        if len(holders) >= limit:
            taken = f", and {', '.join(sorted(holders)[:5])} goes first" if holders else ""
            reason = f"{where} allows {limit} repair{'' if limit == 1 else 's'} at once{taken}."
            case.hold("slot", reason, waits_for="another repair" if holders else "platform")
            return False
    return True
