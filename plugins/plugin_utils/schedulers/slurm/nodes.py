"""Slurm's nodes, and whose drain each one is under."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ...core.errors import SchedulerError
from . import gres
from .commands import Commands, one_line
from .hostlist import expand

REASON_PREFIX = "gpufleet:"
# Slurm sometimes replaces a reason with its own, so the node's comment also says that the drain is ours.
COMMENT_MARK = "gpufleet-drained"
CANARY_MARK = "gpufleet-canary"
NODES_PER_COMMAND = 500

_SINFO = ("sinfo", "--all", "--local")
_FIELDS = ("NodeList", "NodeAddr", "PartitionName", "StateComplete", "Gres", "GresUsed", "Features", "User")
_FREE_TEXT = ("Reason", "Comment")
_BASE_STATES = frozenset({"idle", "mixed", "allocated", "down", "error", "future", "unknown"})
_CLOSED = frozenset({"drain", "down", "fail", "error", "future"})
_UNHEARD = frozenset({"not_responding", "invalid_reg", "unknown", "future", "powered_down", "reboot_issued"})
# Slurm gives these only to a node that has no other reason.
_OUTAGE = re.compile(r"Not responding|Node unexpectedly rebooted")
# What a missed pre-flight leaves.
_FAILED_PROLOG = "Prolog error"
# What Slurm writes over a reason, or adds to one. A person often adds words to these, and then the drain is theirs.
_BY_SLURM = "|".join(
    (
        r"gres/\S+ count (reported lower than configured|too low) \(\d+ < \d+\)",
        r"gres/\S+ (count|type) changed and jobs are using them( \(\d+ != \d+\))?",
        r"gres/\S+ type \(\S+\) reported but not configured|Could not unpack gres data|CoreSpec differ",
        r"Low (CPUs|TmpDisk|socket\*core\*thread count|RealMemory( \(reported:[^()]*\))?)",
        r"Kill task failed( \(JobId=[^()]*\))?|reboot (issued|timed out)|ResumeTimeout reached",
        _OUTAGE.pattern,
        _FAILED_PROLOG,
    )
)
_ALL_BY_SLURM = re.compile(rf"({_BY_SLURM})((, | : )({_BY_SLURM}))*")
# Any other name would mean something else in a list of nodes.
_NAME = re.compile(r"[^\s,\[\]\0]{1,253}")


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    address: str
    partitions: list[str]
    states: frozenset[str]
    offered: Sequence[gres.Gres]
    used: Sequence[gres.Gres]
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
        drained = self.reason.startswith(REASON_PREFIX) or (self.marked and bool(_ALL_BY_SLURM.fullmatch(self.reason)))
        return self.on_trial or (self.closed and drained)

    @property
    def asleep(self) -> bool:
        return bool(self.states & {"powered_down", "powering_down", "powering_up"})

    @property
    def booting_for_a_job(self) -> bool:
        """Slurm kills the jobs of such a node when it is drained."""
        return self.allocated and bool(self.states & {"powered_down", "powering_up"})

    @property
    def opening(self) -> str:
        """The update that opens it. RESUME does more than UNDRAIN: it also cancels a reboot that someone ordered."""
        return "State=RESUME" if self.states & {"down", "fail"} else "State=UNDRAIN"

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


def canary_name(node: str) -> str:
    """The name of a node's canary job, and of its reservation."""
    return f"{CANARY_MARK}-{node}"


def list_nodes(commands: Commands) -> list[str]:
    rows = commands.table(_SINFO, ("NodeList",))
    if not (names := [name for row in rows for name in expand(row["NodeList"])]):
        raise SchedulerError("Slurm lists no nodes. Does PrivateData hide them from this account?")
    return names


def read_nodes(commands: Commands, names: Iterable[str]) -> dict[str, Node]:
    """Those that Slurm knows. They are asked for in batches, since sinfo's time grows with the square of its rows."""
    wanted = sorted(set(filter(_NAME.fullmatch, names)))
    nodes: dict[str, Node] = {}
    for start in range(0, len(wanted), NODES_PER_COMMAND):
        # The first is named twice: about a lone name, Slurm answers with allocations that may be out of date.
        batch = ",".join([wanted[start], *wanted[start : start + NODES_PER_COMMAND]])
        for row in commands.table([*_SINFO, "--Node", f"--nodes={batch}"], _FIELDS + _FREE_TEXT):
            # A node has one row for each partition that it is in.
            if (name := row["NodeList"]) not in nodes:
                nodes[name] = _node(row)
            nodes[name].partitions.append(row["PartitionName"])
    return nodes


def read_node(commands: Commands, name: str) -> Node | None:
    return read_nodes(commands, [name]).get(name)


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
