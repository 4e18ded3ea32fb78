"""Turn the kernel-log probe's facts into signals, each event once."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from ....module_utils.probes.cursors import is_after
from ..actions import Action
from ..values import AnyCase, Settings
from .kernel_verdicts import Event, Verdict, fold, judge
from .model import Severity, Signal

Cursor = dict[str, Any]
_Repair = Literal["none", "reset_gpu", "reboot", "power_cycle", "reprovision", "migrate", "service"]


class Override(Settings):
    """A site's own verdict on an Xid or a fault class."""

    severity: Annotated[Severity | None, AnyCase] = None
    """`info`, `warning`, `degraded` or `critical`. Left out, it follows the action."""
    action: Annotated[_Repair | None, AnyCase] = None
    """The first repair, or `none` to alert and leave the host in service."""

    @model_validator(mode="after")
    def _a_repair_needs_a_quarantine(self) -> Self:
        if self.action not in (None, "none") and self.severity and not self.severity.quarantines:
            raise ValueError(f"a host stays in service at severity {self.severity}, so {self.action} would never run")
        return self

    def verdict(self, severity: Severity, action: Action | None) -> Verdict:
        """What it makes of the built-in verdict."""
        if self.action == "none":
            severity, action = Severity.WARNING if severity.quarantines else severity, None
        elif self.action:
            severity, action = severity if severity.quarantines else Severity.DEGRADED, Action(self.action)
        severity = self.severity or severity
        return severity, action if severity.quarantines else None


def read_signals(
    log_facts: dict[str, Any], seen: Cursor | None, xid_overrides: Mapping[int, Override]
) -> tuple[list[Signal], Cursor | None]:
    """The signals that are new after the stored cursor `seen`, and the cursor to store in its place."""
    cursor = log_facts.get("cursor")
    newer = None if log_facts.get("since") == seen else seen
    if log_facts["status"] != "ok" or not cursor or (newer and _overtaken(log_facts, newer)):
        return [], seen

    boots: dict[str, list[Event]] = {}
    for event in log_facts["events"]:
        count = _unseen(event, newer, cursor["boot_id"]) if newer else event["count"]
        if count:
            boots.setdefault(event["boot_id"], []).append({**event, "count": count})

    signals = []
    for boot_id, events in boots.items():
        findings = judge(events)
        for finding in findings:
            if finding.xid is not None and finding.xid in xid_overrides:
                finding.severity, finding.action = xid_overrides[finding.xid].verdict(finding.severity, finding.action)
        signals += [cause.signal(earlier_boot=boot_id != cursor["boot_id"]) for cause in fold(findings)]

    behind = newer and newer["boot_id"] == cursor["boot_id"] and not is_after((cursor["usec"], cursor["seq"]), newer)
    return signals, seen if behind else cursor


def _overtaken(log_facts: dict[str, Any], seen: Cursor) -> bool:
    """Whether the two sweeps cannot be put in order. The next one then reads again from the stored cursor."""
    met = [cursor for cursor in (log_facts["cursor"], log_facts.get("since", seen)) if cursor]
    catching_up = any(cursor.get("unread") for cursor in (*met, seen))
    return catching_up or all(cursor["boot_id"] != seen["boot_id"] for cursor in met)


def _unseen(event: Event, seen: Cursor, running_boot: str) -> int:
    """How many of an event's repeats are new. Exact unless `seen` falls early in a long run of them."""
    if event["boot_id"] != seen["boot_id"]:
        return 0 if seen["boot_id"] == running_boot else int(event["count"])
    new = sum(is_after(mark, seen) for mark in event["marks"])
    return int(event["count"]) if new == len(event["marks"]) else new
