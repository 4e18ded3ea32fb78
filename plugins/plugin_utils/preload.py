"""Ansible forks for every task, and each fork would import the store's driver and the scheduler's client again."""

import sys
from importlib import import_module
from pathlib import Path

from ansible import constants

_SLOW = (
    "psycopg",
    "sqlalchemy.dialects.postgresql",
    "sqlalchemy.dialects.sqlite",
    *(f"{__package__}.schedulers.{name}" for name in ("kubernetes", "slurm", "command")),
)


def note_imports() -> None:
    """In a fork that has read the policy, and so knows which of them this run needs."""
    _note().write_text(" ".join(name for name in _SLOW if name in sys.modules))


def import_noted() -> None:
    """In Ansible's main process, from which later forks inherit them."""
    for name in _note().read_text().split() if _note().exists() else ():
        import_module(name)


def _note() -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP, "gpufleet-imports")
