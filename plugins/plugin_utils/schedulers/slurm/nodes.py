"""Slurm's nodes, and whose drain each one is under."""

import re
from dataclasses import dataclass

from ...core.errors import SchedulerError
from . import gres
from .commands import Commands, one_line

REASON_PREFIX = "gpufleet:"
# Slurm sometimes replaces a reason with its own, so the node's comment also says that the drain is ours.
COMMENT_MARK = "gpufleet-drained"
CANARY_MARK = "gpufleet-canary"

_FIELDS = ("NodeList", "NodeAddr", "PartitionName", "StateComplete", "Gres", "GresUsed", "Features", "User")
_FREE_TEXT = ("Reason", "Comment")
_BASE_STATES = frozenset({"idle", "mixed", "allocated", "down", "error", "future", "unknown"})
_CLOSED = frozenset({"drain", "down", "fail", "error", "future"})
_UNHEARD = frozenset({"not_responding", "invalid_reg", "unknown", "future", "powered_down", "reboot_issued"})
# Slurm gives these only to a node that has no other reason.
_OUTAGE = re.compile(r"Not responding|Node unexpectedly rebooted")
# What a missed pre-flight leaves.
_FAILED_PROLOG = "Prolog error"
# Slurm writes these over any reason.
_OVERWRITTEN = re.compile(
    r"gres/\S+ (count|type) |Low (CPUs|RealMemory|TmpDisk|socket)|Kill task failed|reboot timed out|ResumeTimeout"
)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    address: str
    partitions: list[str]
    states: frozenset[str]
    offered: list[gres.Gres]
    used: list[gres.Gres]
    features: list[str]
    reason: str
    reason_user: str
    comment: str

    @property
    def closed(self) -> bool:
        return bool(self.states & _CLOSED) or self.on_trial

    @property
    def on_trial(self) -> bool:
        """Our drain is lifted for a canary, whose reservation keeps other jobs off."""
        return CANARY_MARK in self.comment and not self.states & _CLOSED

    @property
    def ready(self) -> bool:
        """DOWN alone does not count: a node that rebooted behind Slurm's back answers, and is DOWN until resumed."""
        return not self.states & _UNHEARD

    @property
    def allocated(self) -> bool:
        return bool(self.states & {"mixed", "allocated"})

    @property
    def marked(self) -> bool:
        return COMMENT_MARK in self.comment

    @property
    def ours(self) -> bool:
        by_slurm = _OVERWRITTEN.match(self.reason) or _OUTAGE.match(self.reason) or self.reason == _FAILED_PROLOG
        drained = self.reason.startswith(REASON_PREFIX) or (self.marked and bool(by_slurm))
        return self.on_trial or (self.closed and drained)

    @property
    def asleep(self) -> bool:
        return bool(self.states & {"powered_down", "powering_down", "powering_up"})

    def may_drain(self, reason: str) -> bool:
        """Whether a drain would overwrite nobody's reason. Slurm may end an outage by itself, so that is no hold."""
        outage = "drain" not in self.states and bool(_OUTAGE.fullmatch(self.reason))
        our_preflight = self.reason == _FAILED_PROLOG and "test_failed" in reason
        return not self.closed or self.ours or outage or our_preflight

    @property
    def theirs(self) -> str:
        if not self.closed or self.ours:
            return ""
        state = "+".join(sorted(self.states & _CLOSED)).upper()
        return f"{state}, set by {self.reason_user}: {one_line(self.reason)}" if self.reason else state


def read_nodes(commands: Commands) -> dict[str, Node]:
    nodes: dict[str, Node] = {}
    for row in commands.table(["sinfo", "--all", "--local", "--Node"], _FIELDS + _FREE_TEXT):
        # A node has one row for each partition that it is in.
        if (name := row["NodeList"]) not in nodes:
            nodes[name] = _node(row)
        nodes[name].partitions.append(row["PartitionName"])
    if not nodes:
        raise SchedulerError("Slurm lists no nodes. Does PrivateData hide them from this account?")
    return nodes


def _node(row: dict[str, str]) -> Node:
    base, *flags = row["StateComplete"].lower().rstrip("*").split("+")
    return Node(
        name=row["NodeList"],
        address=row["NodeAddr"],
        partitions=[],
        states=frozenset({base if base in _BASE_STATES else "unknown", *flags}),
        offered=gres.parse(row["Gres"]),
        used=gres.parse(row["GresUsed"]),
        features=[feature for feature in row["Features"].split(",") if feature],
        reason="" if row["Reason"] == "none" else row["Reason"],
        reason_user=row["User"],
        comment=row["Comment"],
    )
