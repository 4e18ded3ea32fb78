"""Getting at a share that treats root as nobody, as NFS does by default."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path
from typing import Callable, TypeVar

T = TypeVar("T")


def as_root_or_owner(folder: Path, work: Callable[[], T]) -> T:
    """If root is denied, do the work again as the owner and group of the folder, or of the nearest one in reach."""
    try:
        return work()
    except PermissionError:
        if os.geteuid():
            raise
    owner = next(filter(os.path.exists, (folder, *folder.parents))).stat()
    # Unlike seteuid, this leaves the process root's, so a later sweep still knows it for a probe if it hangs.
    libc = ctypes.CDLL(None)
    group, user = libc.setfsgid(owner.st_gid), libc.setfsuid(owner.st_uid)
    try:
        return work()
    finally:
        libc.setfsuid(user)
        libc.setfsgid(group)
