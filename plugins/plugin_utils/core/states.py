"""The states of a host, and every permitted move between them."""

from enum import StrEnum


class State(StrEnum):
    ELIGIBLE = "eligible"
    SUSPECT = "suspect"
    QUARANTINED = "quarantined"
    EVACUATING = "evacuating"
    AWAITING_APPROVAL = "awaiting_approval"
    UNDER_REPAIR = "under_repair"
    VALIDATING = "validating"
    RESTORED = "restored"
    RETIRED = "retired"


ELIGIBLE, SUSPECT, QUARANTINED, EVACUATING, AWAITING_APPROVAL, UNDER_REPAIR, VALIDATING, RESTORED, RETIRED = State

TRANSITIONS: dict[State, frozenset[State]] = {
    ELIGIBLE: frozenset({SUSPECT}),
    SUSPECT: frozenset({ELIGIBLE, QUARANTINED}),
    QUARANTINED: frozenset({EVACUATING, UNDER_REPAIR, RESTORED, RETIRED}),
    EVACUATING: frozenset({AWAITING_APPROVAL, VALIDATING, RESTORED, RETIRED}),
    AWAITING_APPROVAL: frozenset({UNDER_REPAIR, EVACUATING, VALIDATING, RESTORED, RETIRED}),
    UNDER_REPAIR: frozenset({VALIDATING, AWAITING_APPROVAL, RETIRED}),
    VALIDATING: frozenset({RESTORED, AWAITING_APPROVAL, RETIRED}),
    RESTORED: frozenset({ELIGIBLE, QUARANTINED}),
    RETIRED: frozenset({UNDER_REPAIR}),
}

IN_SERVICE = frozenset({ELIGIBLE, SUSPECT})
IN_QUARANTINE = frozenset({QUARANTINED, EVACUATING, AWAITING_APPROVAL, UNDER_REPAIR, VALIDATING})
