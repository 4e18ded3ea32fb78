"""Canaries and probation on Slurm, each in a reservation of one node.

A drained node runs no job at all, so the drain is lifted until the canary has started. The reservation, which does not
expire, keeps other jobs off meanwhile, and is released only when the drain is back.
"""

import math
import re
import shlex
from collections import defaultdict
from collections.abc import Callable

from ...core.errors import SchedulerError
from ...core.steps import Verdict
from ...core.trial_settings import TrialPolicy
from ..trial import Progress, Trial, poll
from . import gres
from .commands import Commands, one_line
from .hostlist import expand
from .nodes import CANARY_MARK, REASON_PREFIX, Node, canary_name, read_node, read_nodes
from .scheduler import Slurm

_FAILED = frozenset({"FAILED", "OUT_OF_MEMORY", "NODE_FAIL"})
_CUT_SHORT = frozenset({"CANCELLED", "TIMEOUT", "DEADLINE", "PREEMPTED", "BOOT_FAIL"})
# UNLIMITED means a year, and Slurm 26.05 draws no job into a reservation that the job could outlast.
_FOR_GOOD = "3650-00:00:00"
_KILL_SECONDS = 60  # Twice Slurm's default KillWait.


class SlurmTrial(Trial):
    def __init__(self, policy: TrialPolicy) -> None:
        super().__init__(policy)
        self._commands = Commands(policy)
        self._reasons: dict[str, str] = {}

    def _start_canary(self, node: str, gpus: float) -> Callable[[], Progress]:
        found = self._held_by_us(node)
        for name, theirs in self._reservations().items():
            # One maintenance reservation does not keep out the jobs of another.
            if theirs["State"] == "ACTIVE" and "MAINT" in theirs["Flags"] and node in expand(theirs["Nodes"]):
                raise SchedulerError(f"{node} is in the maintenance reservation {name}, so no canary was started.")
        if gres.physical(found.offered) < gpus and not any(each.mig_share for each in found.offered):
            raise SchedulerError(
                f"Slurm offers {gres.physical(found.offered)} of the {gpus:g} GPUs of {node}, so no canary was started."
            )
        self._reasons[node] = found.reason.removeprefix(REASON_PREFIX)
        self._reserve(canary_name(node), node, "MAINT", f"Users={self._commands.run('id', '-un').strip()}")
        job = self._submit(found)
        found = self._held_by_us(node)
        # The mark tells a survey that nobody took the node over. Slurm shows the reservation's own flag too late.
        comment = f"{found.comment} {CANARY_MARK}".lstrip()
        self._commands.run("scontrol", "update", f"NodeName={node}", found.opening, f"Comment={comment}")
        drained = False

        def look() -> Progress:
            nonlocal drained
            rows = self._commands.table(
                ["squeue", "--all", "--local", "--states=all", f"--jobs={job}"], ("State", "Reason")
            )
            if not rows:
                raise SchedulerError(f"Slurm has forgotten the canary, job {job}.")
            if not drained and rows[0]["State"] != "PENDING":
                self._drain_again(node)
                drained = True
            return _progress(job, rows[0])

        return look

    def _held_by_us(self, node: str) -> Node:
        found = read_node(self._commands, node)
        if not (found and found.ours):
            why = f"someone else's block ({found.theirs})" if found and found.theirs else "no block of gpufleet's"
            raise SchedulerError(f"{node} is under {why}, so no canary was started.")
        return found

    def _submit(self, node: Node) -> str:
        gpus = sum(each.count for each in node.offered if each.name == "gpu")
        answer = self._commands.run(
            *("sbatch", f"--partition={','.join(node.partitions)}", "--chdir=/", "--output=/dev/null"),
            "--export=NIL",  # The controller's environment may hold secrets.
            f"--time={math.ceil(self._policy.canary_timeout / 60)}",
            *self._policy.canary_options,
            *("--parsable", "--no-requeue", "--exclusive", "--nodes=1", f"--nodelist={node.name}"),
            *(f"--gres=gpu:{gpus}", f"--reservation={canary_name(node.name)}", f"--job-name={canary_name(node.name)}"),
            f"--wrap=exec {shlex.join(self._policy.canary_command)}",
        )
        if not (job := re.search(r"^\d+(?=;|$)", answer, re.MULTILINE)):
            raise SchedulerError(f"Slurm's sbatch printed no job id: {one_line(answer)}")
        return job[0]

    def _clear_canary(self, node: str) -> None:
        name = canary_name(node)
        self._drain_again(node)
        if name not in self._reservations():
            return
        if left := self._jobs_in(name):
            self._commands.run("scancel", *left)
            if poll(lambda: self._jobs_in(name), lambda ids: not ids, _KILL_SECONDS):
                raise SchedulerError(f"The canary on {node} was cancelled and has not ended.")
        self._release(name)

    def _drain_again(self, node: str) -> None:
        found = read_node(self._commands, node)
        if not (found and CANARY_MARK in found.comment):
            return
        if failed := Slurm(self._policy).block({node: self._reasons.get(node, "its canary was cut short")}):
            raise SchedulerError(f"{node} stays reserved, as it could not be drained again: {failed[node]}")
        comment = re.sub(f" ?{CANARY_MARK}", "", read_nodes(self._commands, [node])[node].comment)
        self._commands.run("scontrol", "update", f"NodeName={node}", f"Comment={comment}")

    def _set_restricted(self, node: str, restricted: bool) -> None:
        name = f"gpufleet-probation-{node}"
        if restricted == (name in self._reservations()):
            return
        if restricted:
            who = {"Accounts": self._policy.probation_accounts, "Users": self._policy.probation_users}
            access = [f"{key}={','.join(names)}" for key, names in who.items() if names]
            self._reserve(name, node, "MAGNETIC,OVERLAP,STATIC_ALLOC", *access)
        else:
            # Slurm will not delete a reservation that a job is in, and would kill the job if it ended.
            for job in self._jobs_in(name):
                self._commands.run("scontrol", "update", f"JobId={job}", "ReservationName=")
            self._release(name)

    def _jobs_in(self, reservation: str) -> list[str]:
        rows = self._commands.table(["squeue", "--all", "--local", f"--reservation={reservation}"], ("JobArrayID",))
        return [row["JobArrayID"] for row in rows]

    def _reservations(self) -> dict[str, dict[str, str]]:
        shown = self._commands.run("scontrol", "--oneliner", "show", "reservations")
        rows = re.findall(r"^ReservationName=(.+?) (StartTime=.*)", shown, re.MULTILINE)
        return {name: defaultdict(str, re.findall(r"(\w+)=([^\s(]*)", fields)) for name, fields in rows}

    def _reserve(self, name: str, node: str, flags: str, *access: str) -> None:
        self._commands.run(
            *("scontrol", "create", "reservation", f"ReservationName={name}", f"Nodes={node}"),
            *("StartTime=now", f"Duration={_FOR_GOOD}", f"Flags=IGNORE_JOBS,{flags}", *access),
        )

    def _release(self, name: str) -> None:
        self._commands.run("scontrol", "delete", f"ReservationName={name}")


def _progress(job: str, row: dict[str, str]) -> Progress:
    state, why = row["State"], "" if row["Reason"] in ("", "None") else f" ({one_line(row['Reason'])})"
    if state == "COMPLETED":
        return Progress(f"Slurm placed job {job}, and it completed.", Verdict.PASS)
    if state in _FAILED and row["Reason"] != "JobLaunchFailure":
        return Progress(f"Job {job} ended as {state}{why}.", Verdict.FAIL)
    return Progress(f"Job {job} is {state}{why}.", Verdict.ERROR if state in _CUT_SHORT | _FAILED else None)
