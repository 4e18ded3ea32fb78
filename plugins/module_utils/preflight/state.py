"""What pre-flights and sweeps tell each other in /run: misses, what people have waived, and how far the log is read."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..probes import detectors, kernel_log
from ..probes.cursors import is_after
from ..probes.files import Facts, boot_id, uptime, write

FAULT = "test_failed"
_CLEARED = "run/gpufleet/kernel-log-cleared"
_WAIVERS = "run/gpufleet/waivers"
_MOST_LISTED = 100


class Miss(NamedTuple):
    text: str
    names: Sequence[str] = ()
    """Those by which a person can silence it."""
    mark: Sequence[Any] = ()
    """For a kernel event, the time and the number of its last line."""


def unanswered_log(root: Path) -> Facts:
    """The ring buffer's events of this boot, since the host last passed. The journal is too slow for a prolog."""
    return kernel_log.collect(root, _of_this_boot(root, _CLEARED) or None, 0)


def clear_log(root: Path, log: Facts) -> None:
    """An Xid that a GPU reset has cured stays in the log, and must not keep jobs off for the rest of the boot."""
    if log["status"] == "ok":
        _put(root / _CLEARED, {**log["cursor"], "unread": []})


def waive(root: Path, released: Facts | None, silenced: dict[str, float]) -> Facts:
    """Take in the cursor up to which people have answered for the log, and each silence with its seconds left."""
    boot, now = boot_id(root), uptime(root)
    cursor = released if released and released["boot_id"] == boot else None
    ends = {name: now + seconds for name, seconds in silenced.items()}
    _put(root / _WAIVERS, {"boot_id": boot, "released": cursor, "silenced": ends})
    # The order may have come a moment too late for a job.
    for path in (root / detectors.FOLDER).glob(f"{FAULT}.preflight-*.json"):
        misses = [Miss(*miss) for miss in _get(path).get("misses", ())]
        if misses and not unwaived(root, misses):
            path.unlink(missing_ok=True)
    return {}


def unwaived(root: Path, misses: Iterable[Miss]) -> list[Miss]:
    standing = list(misses)
    if not standing or not (waivers := _of_this_boot(root, _WAIVERS)):
        return standing
    now, cursor = uptime(root), waivers["released"]
    silenced = {name for name, end in waivers["silenced"].items() if end > now}
    standing = [miss for miss in standing if silenced.isdisjoint(miss.names)]
    return [miss for miss in standing if not (cursor and miss.mark) or is_after(miss.mark, cursor)]


def report(root: Path, name: str, device: str, misses: Sequence[Miss]) -> None:
    """Each name has its own file, so that a pass on another GPU leaves it. No miss removes it."""
    path = root / detectors.FOLDER / f"{FAULT}.preflight-{name}.json"
    if misses:
        summary = " ".join(["Pre-flight failed.", *(miss.text for miss in misses)])[: detectors.MAX_TEXT]
        # A sweep reads only so much of a file. One that lists no misses is never waived.
        listed = [miss._replace(text="") for miss in misses] if len(misses) <= _MOST_LISTED else []
        _put(path, {"device": device, "summary": summary, "misses": listed})
    else:
        path.unlink(missing_ok=True)


def _of_this_boot(root: Path, name: str) -> Facts:
    kept = _get(root / name)
    return kept if kept.get("boot_id") == boot_id(root) else {}


def _get(path: Path) -> Facts:
    with suppress(OSError, ValueError):
        return dict(json.loads(path.read_bytes()))
    return {}


def _put(path: Path, value: Facts) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write(path, json.dumps(value).encode())
