"""What a pre-flight leaves in /run: how far the kernel log is accounted for, and its misses, for the next sweep."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from ..probes import detectors, kernel_log
from ..probes.files import Facts, boot_id, optional

FAULT = "test_failed"
_CLEARED = "run/gpufleet/kernel-log-cleared"


def unanswered_log(root: Path) -> Facts:
    """The ring buffer's events of this boot, since the host last passed. The journal is too slow for a prolog."""
    cursor = None
    with suppress(ValueError):
        cursor = json.loads(optional(root / _CLEARED))
    if cursor and cursor["boot_id"] != boot_id(root):
        cursor = None
    return kernel_log.collect(root, cursor, 0)


def clear_log(root: Path, log: Facts) -> None:
    """An Xid that a GPU reset has cured stays in the log, and must not keep jobs off for the rest of the boot."""
    if log["status"] == "ok":
        _put(root / _CLEARED, {**log["cursor"], "unread": []})


def report(root: Path, name: str, device: str, summary: str) -> None:
    """Each name has its own file, so that a pass on another GPU leaves it. No summary removes it."""
    path = root / detectors.FOLDER / f"{FAULT}.preflight-{name}.json"
    if summary:
        _put(path, {"device": device, "summary": f"Pre-flight failed. {summary}"})
    else:
        path.unlink(missing_ok=True)


def _put(path: Path, value: Facts) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(8).hex()}")
    draft.write_text(json.dumps(value))
    draft.replace(path)
