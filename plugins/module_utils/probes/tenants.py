"""The processes that hold a GPU. They come from /proc, so they are known even while the driver hangs."""

from __future__ import annotations

import os
import pwd
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .connections import Connections
from .daemons import is_daemon
from .files import Facts, read, start_ticks
from .lineage import is_ours

_DEVICE = re.compile(r"/dev/nvidia(?:(\d+)|ctl|-[\w/-]+)(?: \(deleted\))?$")
# The cgroupfs driver writes a pod's UID with dashes, and the systemd driver with underscores.
_POD = re.compile(r"pod([0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}|[0-9a-f]{32})")
_SLURM_JOB = re.compile(r"/job_(\d+)")
# What a scheduler or the store may depend on. By name, so that one in a container or started by hand is seen too.
_SERVERS = ("slurmctld", "slurmdbd", "kube-apiserver", "etcd", "postgres", "postmaster")


def collect(root: Path, daemons: Sequence[str] | None = None) -> Facts:
    """`ours` lists the pids of gpufleet's own probes and tests that hold a GPU, since the driver names them too.

    `servers` names those of `_SERVERS` that run. With `daemons`, each other process lists its `stuck_peers`, and
    `sockets_unread` says that there were too many to read. All are left out when they are empty.
    """
    proc = root / "proc"
    # Mounted with hidepid, /proc would show a plain user no one else's processes, and no error.
    if not (proc / "1").exists():
        raise PermissionError("other users' processes are hidden")
    found, ours, servers, connections = [], [], set(), Connections()
    for pid in sorted(int(entry.name) for entry in proc.iterdir() if entry.name.isdigit()):
        with suppress(FileNotFoundError, ProcessLookupError):  # It ended meanwhile.
            process = f"{proc}/{pid}"
            opened = _opened(process)
            sockets = [target for target in opened if target.startswith("socket:")]
            if sockets and (name := read(f"{process}/comm")) in _SERVERS:
                servers.add(name.replace("postmaster", "postgres"))
            held = [device for device in map(_DEVICE.search, opened) if device]
            if held and is_ours(process):
                ours.append(pid)
            elif held:
                tenant = _describe(process, {int(device[1]) for device in held if device[1]})
                if sockets and daemons is not None and not is_daemon(tenant["name"], daemons):
                    tenant.update(_unless_empty(stuck_peers=connections.stuck_peers(process, sockets)))
                found.append({"pid": pid, **tenant})
    more = _unless_empty(ours=ours, servers=sorted(servers), sockets_unread=connections.cut_short)
    return {"processes": found, **more}


def _describe(process: str, minors: set[int]) -> Facts:
    return {
        "started": start_ticks(process),
        "name": read(f"{process}/comm"),
        "user": _user(read(f"{process}/status")),
        "minors": sorted(minors),
        "workload": workload(read(f"{process}/cgroup", 1 << 16)),
    }


def _unless_empty(**facts: object) -> Facts:
    return {key: value for key, value in facts.items() if value}


def workload(cgroups: str) -> str:
    """The pod's UID or the Slurm job's id. For Slurm inside Kubernetes, the job is the work."""
    if job := _SLURM_JOB.search(cgroups):
        return job[1]
    pod = _POD.search(cgroups)
    return pod[1].replace("_", "-") if pod else ""


def _opened(process: str) -> list[str]:
    targets = []
    with os.scandir(f"{process}/fd") as descriptors:
        for descriptor in descriptors:
            try:
                targets.append(os.readlink(descriptor.path))  # noqa: PTH115
            except FileNotFoundError:
                continue
    return targets


def _user(status: str) -> str:
    uid = status.partition("\nUid:")[2].split()[0]
    try:
        return pwd.getpwuid(int(uid)).pw_name
    except KeyError:
        return uid
