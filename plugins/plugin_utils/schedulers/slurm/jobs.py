"""Slurm's jobs, and what each one means for a node that must be emptied."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...core.errors import SchedulerError
from ...core.work import WorkClass, Workload
from ...core.work_classes import Declared, comment_pairs, from_comment
from . import gres
from .commands import Commands, one_line
from .hostlist import expand
from .nodes import Node

_FIELDS = (
    *("JobID", "JobArrayID", "HetJobID", "State", "NodeList", "UserName", "StartTime", "BatchFlag", "Requeue"),
    *("NumTasks", "tres-alloc", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket", "ReqNodes"),
    *("Reservation", "admin_comment", "Name", "Comment"),
)
# As in `sbatch --signal`, `B:` means the batch shell and not the steps.
_SIGNAL = re.compile(r"(B:)?(?:SIG)?(USR1|USR2|URG|HUP|INT|TERM)")


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    """The number in the job's cgroups. Each array task and each heterogeneous component has its own."""
    label: str
    """As squeue shows it: `17`, `17_3` or `17+1`."""
    leader: str
    name: str
    user: str
    nodes: list[str]
    started_at: float | None
    completing: bool
    batch: bool
    requeues: bool
    pinned: bool
    reservation: str
    per_node: Sequence[gres.Gres]
    in_total: Sequence[gres.Gres]
    comment: str
    admin_comment: str

    @property
    def address(self) -> str:
        """How to name it to a command. An array's last task has the array's own number, which would mean all tasks."""
        return self.label if "_" in self.label else self.id

    @property
    def signal_options(self) -> list[str]:
        """How scancel asks it for a checkpoint. Empty unless the job names a signal, as an unhandled one kills it."""
        declared = _SIGNAL.fullmatch(comment_pairs(self.comment).get("signal", "").strip("\"'").upper())
        return [f"--signal={declared[2]}", *(["--batch"] if declared[1] else [])] if declared else []


class Queue:
    """The jobs that hold nodes."""

    def __init__(self, jobs: Iterable[Job]) -> None:
        self.on_node: dict[str, list[Job]] = defaultdict(list)
        self._components: dict[str, list[Job]] = defaultdict(list)
        self._spreads: dict[str, tuple[float, dict[str, float]]] = {}
        for job in jobs:
            self._components[job.leader].append(job)
            for node in job.nodes:
                self.on_node[node].append(job)

    def leader_of(self, job: Job) -> Job:
        """The component that has the batch script and the comment, and through which Slurm moves them all."""
        return next((part for part in self._components[job.leader] if part.id == job.leader), job)

    def nodes_with(self, names: Iterable[str]) -> set[str]:
        """Every node of the jobs that run on these."""
        leaders = {job.leader for name in names for job in self.on_node[name]}
        return {node for leader in leaders for part in self._components[leader] for node in part.nodes}

    def work_on(self, node: str, nodes: Mapping[str, Node]) -> tuple[Workload, ...]:
        return tuple(self._workload(job, node, nodes) for job in self.on_node[node])

    def _workload(self, job: Job, node: str, nodes: Mapping[str, Node]) -> Workload:
        leader, parts = self.leader_of(job), self._components[job.leader]
        total, taken = self._spread(job.leader, nodes)
        grouped = len(taken) > 1 or len(parts) > 1
        declared = from_comment(leader.comment)
        kind, checkpoint, note = _classify(leader, declared, grouped)
        return Workload(
            id=job.id,
            name=f"job {job.label} ({one_line(job.name)[:80]})",
            kind=kind,
            owner=one_line(declared.owner) or job.user,
            gpus=self._gpus(job, nodes[node]),
            started_at=job.started_at,
            restart=_restart(leader, job.pinned),
            restart_time=declared.restart_time,
            checkpoint=checkpoint,
            group=f"job {job.leader}" if grouped else "",
            group_gpus=total - taken[node],
            leaving=job.completing,
            note=note,
        )

    def _spread(self, leader: str, nodes: Mapping[str, Node]) -> tuple[float, dict[str, float]]:
        """A job's GPUs in all, and on each node. Each of its nodes asks, so it is worked out once."""
        if leader not in self._spreads:
            taken: dict[str, float] = defaultdict(float)
            for part in self._components[leader]:
                for name in part.nodes:
                    taken[name] += self._gpus(part, nodes.get(name))
            self._spreads[leader] = sum(taken.values()), taken
        return self._spreads[leader]

    def _gpus(self, job: Job, node: Node | None) -> float:
        if node is None:
            return 0
        # The node's own count is exact, also for --exclusive or an uneven spread. Its count of shards is not.
        whole = [each for each in node.used if each.name == "gpu" and each.count]
        if whole and len(self.on_node[node.name]) == 1:
            return gres.share(whole, node.offered)
        return gres.share(job.per_node, node.offered) or gres.share(job.in_total, node.offered) / len(job.nodes)


def _classify(job: Job, declared: Declared, grouped: bool) -> tuple[WorkClass, str, str]:
    """The class, the checkpoint folder and a note for the owner. It promises no move that Slurm cannot make."""
    waits = WorkClass.BATCH if job.batch else WorkClass.INTERACTIVE
    if not job.requeues:
        cannot_move = "It cannot be requeued, so it is left to finish." if declared.kind or declared.checkpoint else ""
        return waits, "", declared.note or cannot_move
    if declared.kind is WorkClass.INFERENCE:
        return waits, "", "Slurm cannot start a replacement first, so it is left to finish."
    if declared.checkpoint and not job.signal_options:
        return waits, "", "It cannot be asked for a checkpoint: its comment needs a signal, such as signal=USR1."
    inferred = WorkClass.DISTRIBUTED if grouped else WorkClass.CHECKPOINTABLE if declared.checkpoint else waits
    return declared.kind or inferred, declared.checkpoint, declared.note


def _restart(job: Job, pinned: bool) -> str:
    if not job.requeues:
        return "It does not: Slurm cannot requeue it, so stopping it cancels it."
    where = " It names its nodes, and waits for them." if pinned else ""
    return f"Slurm requeues it, and its script runs again from the start.{where}"


def read_queue(commands: Commands) -> Queue:
    # No --states: squeue's default is every job that holds a node, while a list would miss states with flags.
    rows = [row for row in commands.table(["squeue", "--all", "--local"], _FIELDS) if row["NodeList"]]
    ids = [row["JobID"] for row in rows]
    if len(set(ids)) < len(ids) or not all(map(str.isdecimal, ids)):
        raise SchedulerError("Slurm's squeue printed job ids that are repeated or are not numbers.")
    return Queue(map(_job, rows))


def _job(row: dict[str, str]) -> Job:
    batch = row["BatchFlag"] != "0"
    tasks = int(row["NumTasks"]) if row["NumTasks"].isdecimal() else 1
    return Job(
        id=row["JobID"],
        label=row["JobArrayID"],
        leader=row["HetJobID"] or row["JobID"],
        name=row["Name"],
        user=row["UserName"],
        nodes=expand(row["NodeList"]),
        started_at=float(row["StartTime"]) if row["StartTime"].isdecimal() else None,
        completing=row["State"] in ("COMPLETING", "STAGE_OUT"),
        batch=batch,
        requeues=batch and row["Requeue"] == "1",
        pinned=bool(row["ReqNodes"]),
        reservation=row["Reservation"],
        per_node=gres.parse(row["tres-per-node"]) or gres.parse(row["tres-per-socket"]),
        # tres-alloc has GPUs only where AccountingStorageTRES lists them.
        in_total=gres.parse(row["tres-alloc"])
        or gres.parse(row["tres-per-job"])
        or [gres.Gres(each.name, each.type, each.count * tasks) for each in gres.parse(row["tres-per-task"])],
        comment=row["Comment"],
        admin_comment=row["admin_comment"],
    )
