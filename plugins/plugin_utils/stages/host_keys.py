"""Accepting the new SSH host key of a host that gpufleet has just had reinstalled."""

import shlex
import subprocess
from pathlib import Path
from typing import Any

_TIMEOUT = 60


def key_has_changed(error: str) -> bool:
    return "host key verification failed" in error.lower()


def accept_new_key(connection: Any) -> None:
    """Replace the host's entry in the known_hosts file that its connection uses. No login is attempted."""
    option = connection.get_option
    words = (
        word for name in ("ssh_args", "ssh_common_args", "ssh_extra_args") for word in shlex.split(option(name) or "")
    )
    target = [*words, *(["-p", str(option("port"))] if option("port") else []), "--", str(option("host"))]
    ssh = option("ssh_executable")
    settings = dict(line.partition(" ")[::2] for line in _run(ssh, "-G", *target).splitlines())
    name = settings["hostname"] if settings["port"] == "22" else f"[{settings['hostname']}]:{settings['port']}"
    for file in map(Path, settings["userknownhostsfile"].split()):
        if file.expanduser().is_file():
            _run("ssh-keygen", "-R", settings.get("hostkeyalias", name), "-f", str(file.expanduser()))
    # For each option, ssh keeps the first value that it is given.
    first = ("StrictHostKeyChecking=accept-new", "ControlPath=none", "BatchMode=yes", "PreferredAuthentications=none")
    _run(ssh, *(f"-o{each}" for each in first), "-oConnectTimeout=10", *target, "true")


def _run(*argv: str) -> str:
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_TIMEOUT, check=False)
    return done.stdout
