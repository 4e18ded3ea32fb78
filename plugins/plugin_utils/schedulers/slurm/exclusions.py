"""Keeping a requeued job off some nodes, beside those that its owner excludes.

Slurm changes the list only while a job is pending. What gpufleet added, and for which node, is noted in the job's
AdminComment by the same command.
"""

import re
from collections.abc import Collection

from .commands import Commands
from .hostlist import expand
from .nodes import read_nodes

MARK = "gpufleet-avoids="

_NOTE = re.compile(rf" ?{MARK}([^\s:]*):(\S*)")
_FIELDS = ("JobID", "JobArrayID", "HetJobID", "ReqNodes", "admin_comment")
# A job that was just requeued shows as COMPLETING. Without --array, pending tasks share a row.
_WAITING = ("squeue", "--all", "--local", "--array", "--states=PENDING,COMPLETING")


def keep_off(commands: Commands, leader: str, source: str, nodes: Collection[str]) -> None:
    """In place of what an earlier move added. One name that Slurm does not know would void the whole list."""
    known = read_nodes(commands, nodes).keys()
    for job in commands.table(_WAITING, _FIELDS):
        if (job["HetJobID"] or job["JobID"]) == leader:
            _exclude(commands, job, source, known - set(expand(job["ReqNodes"])))


def release(commands: Commands, source: str) -> None:
    for job in commands.table(_WAITING, _FIELDS):
        if (note := _NOTE.search(job["admin_comment"])) and note[1] == source:
            _exclude(commands, job, source, set())


def _exclude(commands: Commands, job: dict[str, str], source: str, nodes: set[str]) -> None:
    label, note = job["JobArrayID"], _NOTE.search(job["admin_comment"])
    # Slurm 22.05 has this field only in the short format, and prints a field that it lacks as empty.
    rows = commands.run(*_WAITING, f"--jobs={label}", "--noheader", "--format=%i|%x").splitlines()
    excluded = next((row.removeprefix(f"{label}|") for row in rows if row.startswith(f"{label}|")), None)
    if excluded is None:
        return  # It has started or ended since.
    own = set(expand(excluded)) - set(note[2].split(",") if note else ())
    comment = _NOTE.sub("", job["admin_comment"])
    if added := nodes - own:
        comment = f"{comment} {MARK}{source}:{','.join(sorted(added))}".lstrip()
    if comment != job["admin_comment"]:
        both = ",".join(sorted(own | added))
        commands.run("scontrol", "update", f"JobId={label}", f"ExcNodeList={both}", f"AdminComment={comment}")
