"""What is different inside an AWX job: its disk does not last, and its user is not the login."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .core.errors import RefusedError
from .core.orders import Person
from .core.policy import Policy
from .store.location import Location, log_folder

MOUNTS = Path("/proc/self/mountinfo")
# Every image that ansible-builder makes has it.
_BUILDERS_ENTRYPOINT = Path("/opt/builder/bin/entrypoint")
_RUNNER = Path("/runner")
_FLEETING_KINDS = ("tmpfs", "ramfs", "overlay", "fuse.fuse-overlayfs")
_FLEETING_VOLUMES = re.compile(r"/kubernetes\.io~empty-dir/|/volumes/[0-9a-f]{64}/_data")
_BY_A_PERSON = ("manual", "relaunch")
_MOUNT_A_VOLUME = "a volume that is mounted into every job (docs/awx.md shows how)"


@dataclass(frozen=True)
class _Mount:
    origin: str
    point: Path
    kind: str


def in_job() -> bool:
    return "AWX_PRIVATE_DATA_DIR" in os.environ


def launcher(variables: Mapping[str, Any]) -> Person:
    """AWX overwrites `tower_user_name` only when a user launched the job. Otherwise any variable could supply it.

    The same holds for every `awx_` twin of these names, which a setting can turn off.
    """
    how = variables.get("tower_job_launch_type")
    if how == "workflow":
        how = variables.get("tower_workflow_job_launch_type")
    if how not in _BY_A_PERSON or not variables.get("tower_user_name"):
        raise RefusedError(
            "Only a person gives an order or an answer, and AWX names none for a schedule, a webhook or a nested "
            "workflow. Launch this template yourself, or a workflow that holds it directly."
        )
    return Person(str(variables["tower_user_name"]))


def require_lasting_store(store: Location) -> None:
    if store.file and (why := _why_it_vanishes(store.file)):
        raise RefusedError(
            f"The store {store} would vanish with this job, and with it every limit, approval and open repair: {why}. "
            f"Set gpufleet_store to a postgresql:// URL, or to a file on {_MOUNT_A_VOLUME}."
        )


def require_lasting_disk(policies: Iterable[Policy], store: Location) -> None:
    """A pass that only observes has nothing to lose."""
    settings = {policy.log_dir for policy in policies if policy.mode != "observe"}
    if settings:
        require_lasting_store(store)
    for folder in sorted(log_folder(setting, store) for setting in settings):
        if why := _why_it_vanishes(folder):
            raise RefusedError(
                f"The logs that are saved to {folder} before a repair would vanish with this job: {why}. "
                f"Set gpufleet_log_dir to a folder on {_MOUNT_A_VOLUME}, or gpufleet_mode to observe."
            )


def _why_it_vanishes(path: Path) -> str:
    runner_in_container = Path(os.environ.get("AWX_ISOLATED_DATA_DIR", "")).is_relative_to(_RUNNER)
    if not (in_job() or runner_in_container or _BUILDERS_ENTRYPOINT.exists()):
        return ""
    path = path.resolve()
    if any(map(path.is_relative_to, (_RUNNER, os.environ.get("AWX_PRIVATE_DATA_DIR") or _RUNNER))):
        return "it is in the job's own folder"
    mount = _mount_of(path)
    if mount is None or mount.point == Path("/"):
        return "it is on the container's own disk"
    if mount.kind in _FLEETING_KINDS:
        return f"{mount.point} is a temporary mount ({mount.kind})"
    return f"{mount.point} is a volume that ends with the container" if _FLEETING_VOLUMES.search(mount.origin) else ""


def _mount_of(path: Path) -> _Mount | None:
    mounts = []
    for line in os.fsdecode(MOUNTS.read_bytes()).split("\n")[:-1]:
        fields = [re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), field) for field in line.split(" ")]
        mounts.append(_Mount(fields[3], Path(fields[4]), fields[fields.index("-", 6) + 1]))
    # Of two mounts on one point, the later hides the earlier.
    above = [mount for mount in reversed(mounts) if path.is_relative_to(mount.point)]
    return max(above, key=lambda mount: len(mount.point.parts), default=None)
