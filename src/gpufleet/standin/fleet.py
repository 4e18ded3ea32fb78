"""Putting stand-in hosts into an inventory."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .host import StandinHost


def share_folder(folder: Path, hosts: Iterable[StandinHost]) -> str:
    """Mount one folder on every host, at the path that it has here."""
    folder.mkdir(parents=True, exist_ok=True)
    for host in hosts:
        mount = host.mount(str(folder))
        mount.rmdir()
        mount.symlink_to(folder)
    return str(folder)


def local_variables(host: StandinHost) -> dict[str, Any]:
    return {**host.variables, "ansible_connection": "local", "ansible_become": False}


def write_inventory(file: Path, hosts: Mapping[str, Mapping[str, Any]], policy: Mapping[str, Any]) -> Path:
    file.write_text(json.dumps({"all": {"hosts": hosts, "vars": policy}}, indent=2))
    return file
