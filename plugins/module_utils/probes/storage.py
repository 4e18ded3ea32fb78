"""Local filesystems, NVMe drives and checkpoint folders."""

from __future__ import annotations

import errno
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .files import Facts, absent, entries, optional, read
from .squash import as_root_or_owner

_DISK_FILESYSTEMS = ("ext3", "ext4", "xfs", "btrfs", "zfs")
# A pod's volume is its owner's to fill, or to mount read-only.
_WORKLOAD_MOUNTS = ("/var/lib/kubelet/", "/var/lib/docker/", "/var/lib/containers/", "/run/")
_TEST_BYTES = 64 * 1024


class _Mount(NamedTuple):
    source: str
    path: str
    kind: str
    options: str


def disks(root: Path) -> Facts:
    found: dict[str, Facts] = {}
    for mount in _mounts(root):
        if (
            mount.kind in _DISK_FILESYSTEMS
            and mount.source not in found
            and not mount.path.startswith(_WORKLOAD_MOUNTS)
        ):
            found[mount.source] = {
                "path": mount.path,
                "read_only": not {"ro", "emergency_ro"}.isdisjoint(mount.options.split(",")),
                **_usage(root / mount.path.lstrip("/")),
            }
    return {"filesystems": list(found.values())}


def nvme(root: Path) -> Facts:
    controllers = root / "sys/class/nvme"
    command = shutil.which("nvme")
    drives = []
    for name in entries(controllers):
        if optional(controllers / name / "transport") in ("pcie", ""):
            state = read(controllers / name / "state")
            warning = _critical_warning(command, root / "dev" / name) if command and state == "live" else None
            drives.append({"name": name, "state": state, "critical_warning": warning})
    return {"drives": drives} if drives else {**absent("no NVMe drive"), "drives": []}


def checkpoint(root: Path, folder: str, write: bool) -> Iterator[Facts]:
    """Write, sync and read back a small file. Without `write`, only open the folder."""
    # The last of the deepest mounts hides the others. It is sent first, so that a hang still names its server.
    above = [mount for mount in reversed(_mounts(root)) if Path(folder).is_relative_to(mount.path)]
    mount = max(above, key=lambda mount: len(mount.path), default=None)
    if mount and mount.kind != "autofs":  # That only marks the place of a share that is not in use.
        local = mount.kind in (*_DISK_FILESYSTEMS, "tmpfs", "overlay")
        yield {"mount": mount.path, "server": "" if local else mount.source}
    path = root / folder.lstrip("/")
    try:
        error = "" if as_root_or_owner(path, lambda: _works(path, write)) else "corrupt"
    except PermissionError:
        if os.geteuid():
            raise
        yield {"status": "failed", "detail": f"neither root nor its owner may write to {folder}"}
        return
    except OSError as failure:
        error = errno.errorcode.get(failure.errno or 0, "EIO")
    yield {"written": write, "error": error}


def _works(folder: Path, write: bool) -> bool:
    os.scandir(folder).close()
    return not write or _round_trip(folder)


def _round_trip(folder: Path) -> bool:
    data = os.urandom(_TEST_BYTES)
    with tempfile.TemporaryFile(dir=folder, prefix=".gpufleet-") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)  # Read from the storage, not from memory.
        file.seek(0)
        return file.read() == data


def _mounts(root: Path) -> list[_Mount]:
    lines = (root / "proc/mounts").read_bytes().decode(errors="replace").split("\n")
    return [_Mount(*map(_unescape, line.split(" ")[:4])) for line in lines if line]


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _usage(path: Path) -> Facts:
    """The share in use, of space or of inodes, whichever is higher."""
    try:
        stats = os.statvfs(path)
    except OSError as error:
        return {"used_percent": None, "error": errno.errorcode.get(error.errno or 0, "EIO")}
    free = [
        left / total for left, total in ((stats.f_bavail, stats.f_blocks), (stats.f_favail, stats.f_files)) if total
    ]
    return {"used_percent": round(100 * (1 - min(free, default=1)), 1), "error": ""}


def _critical_warning(command: str, device: Path) -> int | None:
    done = subprocess.run([command, "smart-log", str(device), "-o", "json"], capture_output=True, check=False)
    if done.returncode:
        return None
    warning = json.loads(done.stdout)["critical_warning"]
    return int(warning["value"] if isinstance(warning, dict) else warning)  # Verbose nvme-cli spells out the bits.
