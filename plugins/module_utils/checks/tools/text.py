"""Saved output as terminals, launchers and editors leave it."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import Any

from ..outcome import ERROR, Outcome

LIMIT = 64 * 2**20
NUMBER = r"\d{1,20}(?:\.\d{1,20})?(?:e[-+]\d\d)?"

_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]*\x07|[\x00-\x08\x0e-\x1f\x7f-\x9f\ufeff]")
_PREFIXES = re.compile(
    r"""
    (?:\[?\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[-+][\d:]+)?\]?(?:\ |$))?    # kubectl logs --timestamps
    (?:\[[\w@.,:-]+\](?:\[[\w@.,:-]+\])?<std(?:out|err)>:          # mpirun --tag-output
      |\[\d+\](?:\ |$)                                             # mpiexec -prepend-rank
      |\ {0,6}\d+:(?:\ |$))?                                       # srun --label
    """,
    re.VERBOSE,
)
_COMPLAINT = re.compile(r"error|fail|unable|couldn't|cannot|not found|no such|abort|timeout", re.IGNORECASE)


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace")


def clean(text: str) -> str:
    """Without colours, rank prefixes, indentation or blank lines. A last line that had no end still has none."""
    lines = []
    for line in _TERMINAL_CODES.sub("", text).splitlines(keepends=True):
        if words := _PREFIXES.sub("", line, count=1).split():
            lines.append(" ".join(words) + "\n" * line.endswith(("\n", "\r")))
    return "".join(lines)


def documents(text: str) -> list[dict[str, Any]]:
    """The JSON objects in the text, whatever stands around them. One that is cut off or broken ends in a `{}`."""
    found: list[dict[str, Any]] = []
    end, decoder = 0, json.JSONDecoder(strict=False, parse_constant=str)
    for start in re.finditer(r'^\{\s*(?:"|\Z)', text, re.MULTILINE):
        if start.start() >= end:
            try:
                document, end = decoder.raw_decode(text, start.start())
            except (ValueError, RecursionError):
                return [*found, {}]
            found.append(document)
    return found


def shorten(text: str) -> str:
    words = " ".join(text.split())
    return words if len(words) <= 300 else f"{words[:297]}..."


def last_line(text: str) -> str:
    return shorten(clean(text[-4096:]).rstrip().rpartition("\n")[2])


def listed(items: Iterable[object]) -> str:
    return shorten(", ".join(map(str, items)))


def unfinished(text: str, why: str, metrics: dict[str, Any] | None = None) -> Outcome:
    """An error, with the tool's first complaint if it made one."""
    lines = (line for line in text.splitlines() if not line.startswith(("#", "|", '"')) and "proc'd" not in line)
    complaint = next(filter(_COMPLAINT.search, lines), "")
    why = why if text else "The output is empty"
    return Outcome(ERROR, f"{why}: {shorten(complaint)}" if complaint else f"{why}.", metrics or {})
