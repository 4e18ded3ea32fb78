"""What a workload's owner declares about it, in annotations or in a job's comment."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .text import nearest
from .values import parse_duration
from .work import WorkClass

PREFIX = "gpufleet.io/"
KEYS = ("class", "owner", "checkpoint", "restart-time")
DECLARABLE = {kind.value: kind for kind in WorkClass if kind is not WorkClass.PROCESS}

_MARK = re.compile(r"(?<![\w/.-])gpufleet(?:\s*:|\s)", re.IGNORECASE)
_OUR_KEY = re.compile(r"gpufleet(?:\.io/|[._/-])(.+)")
_PAIR = re.compile(r"""(?<![\w./-])([\w./-]+)\s*=\s*(?![\w./-]+=)("[^"]*"|'[^']*'|[^\s,;]*)""")


@dataclass(frozen=True, slots=True)
class Declared:
    kind: WorkClass | None = None
    """None when the owner says nothing, so that the scheduler may infer a class."""
    owner: str = ""
    checkpoint: str = ""
    restart_time: float | None = None
    note: str = ""
    """What is wrong with the declaration, in words."""


def from_annotations(annotations: Mapping[str, str]) -> Declared:
    """Read `gpufleet.io/class: batch` and its like."""
    return _declared({key: value for name, value in annotations.items() if (key := _our_key(name))})


def from_comment(comment: str) -> Declared:
    return _declared(comment_pairs(comment))


def comment_pairs(comment: str) -> dict[str, str]:
    """Our pairs in a comment: `gpufleet: class=batch owner=ml`, or `gpufleet.class=batch` anywhere.

    A pair with neither mark may be meant for another tool, and is not consent to signal or move the job.
    """
    mark = _MARK.search(comment)
    pairs: dict[str, str] = {}
    for pair in _PAIR.finditer(comment):
        marked = mark is not None and pair.start() >= mark.end()
        if key := _our_key(pair[1]) or (marked and _plain(pair[1])):
            pairs[key] = pair[2]
    return pairs


def _plain(key: str) -> str:
    return key.strip().lower().replace("_", "-")


def _our_key(name: str) -> str:
    found = _OUR_KEY.fullmatch(_plain(name))
    return found[1] if found else ""


def _declared(pairs: Mapping[str, str]) -> Declared:
    said = {key: value.strip().strip("\"'").strip() for key, value in pairs.items()}
    kind, note = _kind(said)
    try:
        restart_time = parse_duration(said["restart-time"]) if "restart-time" in said else None
    except ValueError as error:
        restart_time, note = None, note or f"Its restart-time is ignored: {error}."
    checkpoint = "" if kind is WorkClass.UNKNOWN else said.get("checkpoint", "")
    if not checkpoint.startswith("/") and (checkpoint or kind is WorkClass.CHECKPOINTABLE):
        kind = WorkClass.UNKNOWN if kind in (None, WorkClass.CHECKPOINTABLE) else kind
        checkpoint, note = "", "It cannot be asked for a checkpoint: `checkpoint` must be a folder's absolute path."
    return Declared(kind, said.get("owner", ""), checkpoint, restart_time, note)


def _kind(said: Mapping[str, str]) -> tuple[WorkClass | None, str]:
    if "class" in said:
        word = said["class"].lower()
        if word in DECLARABLE:
            return DECLARABLE[word], ""
        return WorkClass.UNKNOWN, f"Its class {word[:60]!r} is not known.{nearest(word[:60], DECLARABLE)}"
    # The owner may have meant to declare a class, so nothing is inferred.
    for key in said.keys() - KEYS:
        if suggestion := nearest(key[:60], ["class"]):
            return WorkClass.UNKNOWN, f"Its key {key[:60]!r} is not known.{suggestion}"
    return None, ""
