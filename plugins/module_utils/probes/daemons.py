"""Which holders of a GPU are daemons, and not work."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

# The kernel keeps this much of a process's name.
_NAME_LENGTH = 15


def is_daemon(name: str, patterns: Iterable[str]) -> bool:
    return any(name == pattern[:_NAME_LENGTH] or fnmatchcase(name, pattern) for pattern in patterns)
