# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: hinted_hosts
short_description: Wait until gpufleet watch names the hosts to look at
description:
  - It is for C(gpufleet watch), which starts a run before there is a hint, so that the hint finds it ready.
  - As a play's C(hosts), it waits in Ansible's main process and uses no CPU meanwhile.
author: gpufleet contributors (@gpufleet)
options:
  _terms:
    description: The Unix socket on which C(gpufleet watch) listens.
    required: true
"""

EXAMPLES = r"""
- name: Look at the hosts that were hinted at
  hosts: "{{ query('gpufleet.repair.hinted_hosts', watch_socket) or '!all' }}"
"""

RETURN = r"""
_list:
  description: Names of inventory hosts. There are none if C(gpufleet watch) has ended, or no longer needs this run.
  type: list
  elements: str
"""

# ruff: noqa: E402
import gc
import socket
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any

from ansible.plugins.lookup import LookupBase

# Each task is a fork of this process, and would otherwise import what it needs anew.
_AHEAD = (
    *(f"..action.{name}" for name in ("prepare", "collect", "plan", "cordon")),
    *(f"..plugin_utils.schedulers.{name}" for name in ("kubernetes", "slurm", "command")),
    *("sqlalchemy.dialects.postgresql.psycopg", "sqlalchemy.dialects.sqlite", "sqlite3", "psycopg"),
)


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **_: Any) -> list[str]:
        known = set((variables or {})["groups"]["all"])
        return [name for name in _await_names(str(terms[0])) if name in known]


@cache  # Ansible may evaluate a play's hosts more than once.
def _await_names(path: str) -> list[str]:
    for module in _AHEAD:
        import_module(module, __package__)
    gc.freeze()  # A collection in a fork would copy every page.
    with socket.socket(socket.AF_UNIX) as watch, suppress(ConnectionError, FileNotFoundError):
        watch.connect(path)
        return watch.makefile(encoding="utf-8").read().splitlines()
    return []
