"""The watch on a host that has passed its tests. It is longer where a pass may be luck, or a relapse costs more."""

from .actions import Action, weight
from .case import Case
from .faults.model import Scope
from .values import show_duration

LONGER_BY, LONGEST = 0.5, 4


def is_over(case: Case, passed_at: float) -> bool:
    doubts = _doubts(case)
    length = case.policy.observation * min(LONGEST, 1 + LONGER_BY * len(doubts))
    # It ends with a look at the host, and not with the clock alone.
    if length and (case.record.reached_at or 0) < passed_at + length:
        why = f", since {', and '.join(dict.fromkeys(doubts))}" if doubts else ""
        reason = f"It passed its tests, and is watched for {show_duration(length)}{why}."
        case.hold("observation", reason, passed_at + length)
        return False
    return True


def _doubts(case: Case) -> list[str]:
    faults, repairs = case.incident.causes.values(), [attempt.action for attempt in case.attempts]
    kinds = [case.policy.fault_class(fault.name) for fault in faults]
    same_hardware = not case.incident.new_hardware
    # Only a restart or a repair ends an event, and it may have ended the conditions too.
    cleared_alone = bool(faults) and same_hardware and not (repairs or any(fault.event for fault in faults))
    came_and_went = any(not fault.event and fault.seen_since > fault.first_seen for fault in faults)
    uncured = same_hardware and not cleared_alone and any(kind.physical for kind in kinds)
    doubts = {
        "its repair was heavier than a reboot": any(weight(one) > weight(Action.POWER_CYCLE) for one in repairs),
        "its fault can corrupt data": any(kind.corrupts for kind in kinds),
        "its fault is physical and no part was changed": uncured,
        "its fault was intermittent": cleared_alone or came_and_went,
        # One lost GPU also shows as links that are down, a driver that hangs and a host that is silent.
        "it had independent faults": len({fault.scope for fault in faults} - {Scope.HOST}) > 1,
    }
    earlier = ["it was quarantined earlier in the week"] * (len(case.record.quarantines) - 1)
    return [*earlier, *(doubt for doubt, applies in doubts.items() if applies)]
