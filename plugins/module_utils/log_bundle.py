"""Gather a host's logs, bounded in size and time, before a repair destroys them."""

from __future__ import annotations

import base64
import gzip
import tempfile
import time
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from .command_output import stream
from .probes import kernel_sources, nvidia
from .probes.files import boot_id

LEAST_BYTES = 4096
_KERNEL_LOGS = {"kernel.log", "journal.log"}
_CUT = b"\n[... %d bytes cut ...]\n"


class NoKernelLogError(Exception):
    pass


def gather(root: Path, max_bytes: int, deadline: float) -> dict[str, Any]:
    """Read every source at once, so that one that hangs costs only its own file."""
    until = time.monotonic() + deadline
    driver = nvidia.environment(root)
    parts = {
        "kernel.log": (_ring(root, until), max_bytes // 4),
        "journal.log": (_this_boot(root, until), max_bytes * 3 // 16),
        "journal-previous-boot.log": (_previous_boot(root, until), max_bytes // 8),
        "nvidia-smi.txt": (stream(["nvidia-smi", "-q"], until, None, **driver), max_bytes // 16),
        "nvidia-bug-report.log": (_bug_report(until, driver), max_bytes * 3 // 8),
    }
    with ThreadPoolExecutor(len(parts)) as pool:
        jobs = {name: pool.submit(_head_and_tail, *part) for name, part in parts.items()}
    files, notes = {}, []
    for name, job in jobs.items():
        data, remarks = job.result()
        notes += [f"{name}: {remark}" for remark in remarks]
        if data:
            files[name] = base64.b64encode(gzip.compress(data, 6)).decode()
    if not _KERNEL_LOGS & set(files):
        raise NoKernelLogError("No kernel log could be read. " + "; ".join(notes))
    return {"files": files, "notes": notes}


def _head_and_tail(chunks: Iterator[bytes], limit: int) -> tuple[bytes, list[str]]:
    """The first fault and the last state matter most, so a long log loses its middle."""
    kept, total, remarks = bytearray(), 0, []
    half = (limit - len(_CUT) - 20) // 2
    try:
        for chunk in chunks:
            kept += chunk
            total += len(chunk)
            if len(kept) > 2 * limit:
                del kept[half:-half]
    except (OSError, EOFError, zlib.error) as error:
        remarks.append(f"{'incomplete' if total else 'missing'}: {error}")
    if total > limit:
        kept[half:-half] = _CUT % (total - 2 * half)
        remarks.append(f"cut from {total} bytes to its head and tail")
    return bytes(kept), remarks or ([] if total else ["missing: it is empty"])


def _ring(root: Path, until: float) -> Iterator[bytes]:
    for line in kernel_sources.ring_lines(root):
        yield line + b"\n"
        if time.monotonic() > until:
            raise TimeoutError("the kernel logs faster than it can be read")


def _this_boot(root: Path, until: float) -> Iterator[bytes]:
    yield from _journal(boot_id(root), until)


def _previous_boot(root: Path, until: float) -> Iterator[bytes]:
    """A host that hung was restarted without its logs being read."""
    running = boot_id(root)
    earlier = [boot for boot in kernel_sources.journal_boots(until) if boot != running]
    if not earlier:
        raise FileNotFoundError("the journal holds no earlier boot")
    yield from _journal(earlier[-1], until)


def _journal(boot: str, until: float) -> Iterator[bytes]:
    matches = kernel_sources.kernel_matches(boot)
    for line in kernel_sources.journalctl(["--output=short-monotonic", *matches], until):
        if line.startswith((b"[", b" ")):  # Not a hint or warning from journalctl itself.
            yield line + b"\n"


def _bug_report(until: float, variables: dict[str, str]) -> Iterator[bytes]:
    # Safe mode skips the parts that can hang the whole host.
    command = ["nvidia-bug-report.sh", "--safe-mode", "--output-file", "report.log"]
    with tempfile.TemporaryDirectory(prefix="gpufleet-") as folder:
        failure = None
        try:
            for _ in stream(command, until, folder, **variables):
                pass
        except OSError as error:
            failure = error
        try:
            # The script writes as it goes, so there is something to keep even if it hung.
            for path in Path(folder).glob("report.log*"):
                with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as report:
                    yield from report
        finally:
            if failure:
                raise failure
