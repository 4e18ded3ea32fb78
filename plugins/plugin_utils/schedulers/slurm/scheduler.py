"""The Scheduler interface on Slurm."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping

from ...core.errors import SchedulerError
from ...core.scheduler_settings import SchedulerPolicy
from ...core.work import NodeView, WorkClass, Workload
from ...core.work_classes import PREFIX, from_comment
from ..base import GpuNode
from . import exclusions, gres, partitions
from .commands import Commands, inert
from .jobs import Job, Queue, read_queue
from .nodes import COMMENT_MARK, NODES_PER_COMMAND, REASON_PREFIX, Node, canary_name, list_nodes, read_node, read_nodes

TOKEN_KEY = "gpufleet-checkpoint"

_TOKEN = re.compile(rf" ?{TOKEN_KEY}=\S*")
_EPILOG = Workload(id="completing", name="the clean-up after a job", kind=WorkClass.BATCH, leaving=True)


class Slurm:
    def __init__(self, policy: SchedulerPolicy) -> None:
        self._commands = Commands(policy)
        self._low_priority = policy.low_priority_queues

    def survey(self, nodes: Collection[str]) -> dict[str, NodeView]:
        at = time.time()
        # Nodes before jobs: once a node is seen closed, the later list has every job that it can get.
        known = read_nodes(self._commands, nodes)
        queue = read_queue(self._commands)
        # Most likely the jobs of these ended between the two commands.
        hidden = {name for name, node in known.items() if node.allocated and not queue.on_node[name]}
        later = read_nodes(self._commands, hidden | (queue.nodes_with(known) - known.keys()))
        hidden = {name for name in hidden if name not in later or later[name].allocated}
        known = later | known
        return {name: _view(at, name, known, queue, name in hidden) for name in nodes}

    def gpu_nodes(self) -> list[GpuNode]:
        return [
            GpuNode(
                name=name,
                address="" if node.address == name else node.address,
                gpus=gres.physical(node.offered),
                model=next((each.type for each in node.offered if each.name == "gpu" and not each.mig_share), ""),
                pools=tuple(sorted(node.partitions)),
                labels=dict.fromkeys(node.features, ""),
            )
            for name, node in sorted(read_nodes(self._commands, list_nodes(self._commands)).items())
            if any(each.name == "gpu" for each in node.offered)
        ]

    def block(self, reasons: Mapping[str, str]) -> dict[str, str]:
        """A node under someone else's drain is closed already, and keeps their reason."""
        known = read_nodes(self._commands, reasons)
        batches: dict[tuple[str, str], list[str]] = defaultdict(list)
        causes: dict[str, str] = {}
        for name in known.keys() & reasons.keys():
            node, reason = known[name], reasons[name]
            if not node.may_drain(reason):
                self._unmark(node)  # Someone took the drain over, and Slurm may yet replace their reason too.
            elif node.booting_for_a_job:
                causes[name] = "Slurm is booting it for a job, which a drain would kill. It is drained once it is up."
            elif not (node.ours and node.marked and "drain" in node.states):
                comment = node.comment if node.marked else f"{node.comment} {COMMENT_MARK}".lstrip()
                batches[f"{REASON_PREFIX} {inert(reason)}", comment].append(name)
        for (reason, comment), names in batches.items():
            causes |= self._drain(sorted(names), reason, comment)
        after = read_nodes(self._commands, reasons) if batches else known
        return {
            name: causes.get(name, "Slurm did not keep the drain.") if name in after else _unknown(name)
            for name in reasons
            if name not in after or not after[name].closed or (name in causes and not after[name].ours)
        }

    def unblock(self, node: str) -> None:
        found = read_node(self._commands, node)
        if found is None:
            raise SchedulerError(_unknown(node))
        if found.ours:
            if "invalid_reg" in found.states:
                raise SchedulerError(f"Slurm will not resume {node} until it registers as configured: {found.reason}")
            self._scontrol("update", f"NodeName={node}", found.opening)
        self._unmark(found)

    def notify(self, node: str, workload: Workload, message: str) -> None:
        if job := self._find(node, workload):
            self._scontrol("notify", job.id, f"{REASON_PREFIX} {inert(message)}")

    def replace(self, node: str, workload: Workload) -> None:
        raise SchedulerError(f"Slurm cannot start a replacement for {workload.name} while it runs.")

    def request_checkpoint(self, node: str, workload: Workload, token: str) -> None:
        if not (job := self._find(node, workload)):
            return
        if not (job.signal_options and from_comment(job.comment).checkpoint):
            raise SchedulerError(f"{workload.name} takes no checkpoint requests: it declares no folder and signal.")
        self._set_token(job, token)
        self._commands.run("scancel", *job.signal_options, job.address)

    def evict(self, node: str, workload: Workload, force: bool = False, avoid: Collection[str] = ()) -> None:
        if not (job := self._find(node, workload)):
            return
        if job.requeues:
            self._set_token(job, "")
            self._scontrol("requeue", job.address)
            # Slurm lets a requeued job wait before it starts again, by default for two minutes.
            if avoid or exclusions.MARK in job.admin_comment:
                try:
                    exclusions.keep_off(self._commands, job.id, node, avoid)
                except SchedulerError as error:
                    raise SchedulerError(
                        f"It was requeued, but may start under an impaired switch or rack. {error}"
                    ) from None
        elif force or (workload.kind in (WorkClass.BATCH, WorkClass.INTERACTIVE) and not workload.checkpoint):
            self._commands.run("scancel", job.address)
        else:
            raise SchedulerError(f"{workload.name} can no longer be requeued, and cancelling it would lose it.")

    def tidy(self, node: str) -> None:
        queue = read_queue(self._commands)
        for job in queue.on_node[node]:
            if not job.completing:
                self._set_token(queue.leader_of(job), "")
        exclusions.release(self._commands, node)

    def set_admissions(self, paused: bool) -> None:
        if paused:
            partitions.pause(self._commands, self._low_priority)
        else:
            partitions.resume(self._commands)

    def _find(self, node: str, workload: Workload) -> Job | None:
        """The job to address, unless that run of it is over. A requeued job keeps its id but starts anew."""
        queue = read_queue(self._commands)
        for job in queue.on_node[node]:
            if (job.id, job.started_at) == (workload.id, workload.started_at) and not job.completing:
                return queue.leader_of(job)
        return None

    def _drain(self, names: list[str], reason: str, comment: str) -> dict[str, str]:
        causes: dict[str, str] = {}
        for start in range(0, len(names), NODES_PER_COMMAND):
            some = names[start : start + NODES_PER_COMMAND]
            try:
                self._scontrol(
                    "update", f"NodeName={','.join(some)}", "State=DRAIN", f"Reason={reason}", f"Comment={comment}"
                )
            except SchedulerError as error:
                # If Slurm has stopped answering, give up now and not once for each reason.
                read_node(self._commands, some[0])
                causes |= dict.fromkeys(some, str(error))
        return causes

    def _unmark(self, node: Node) -> None:
        if node.marked:
            comment = re.sub(f" ?{COMMENT_MARK}", "", node.comment)
            self._scontrol("update", f"NodeName={node.name}", f"Comment={comment}")

    def _set_token(self, job: Job, token: str) -> None:
        """Only administrators can write a job's AdminComment. What the site keeps there stays."""
        text = _TOKEN.sub("", job.admin_comment)
        if token:
            text = f"{text} {TOKEN_KEY}={token}".lstrip()
        if text != job.admin_comment:
            self._scontrol("update", f"JobId={job.label}", f"AdminComment={text}")

    def _scontrol(self, *words: str) -> None:
        self._commands.run("scontrol", *words)


def _view(at: float, name: str, known: Mapping[str, Node], queue: Queue, hidden: bool) -> NodeView:
    if not (node := known.get(name)):
        return NodeView(at, error=_unknown(name))
    if hidden:
        return NodeView(at, error=f"Slurm says that {name} is allocated but shows no job. Does PrivateData hide jobs?")
    # Anyone can give a job that name, but only we can run one in that reservation.
    canaries = {job.id for job in queue.on_node[name] if job.reservation == job.name == canary_name(name)}
    work = queue.work_on(name, known) or ((_EPILOG,) if "completing" in node.states else ())
    return NodeView(
        at,
        ready=node.ready,
        asleep=node.asleep,
        closed=node.closed,
        ours=node.ours,
        theirs=node.theirs,
        gpus=None if any(each.mig_share for each in node.offered) else gres.physical(node.offered),
        labels={feature: "" for feature in node.features if feature.startswith(PREFIX)},
        work=tuple(workload for workload in work if workload.id not in canaries),
        residents=tuple(workload.name for workload in work if workload.id in canaries),
    )


def _unknown(name: str) -> str:
    return f"Slurm has no node {name} in any partition. If it has another name there, set gpufleet_node_name."
