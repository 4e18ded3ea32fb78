"""fio, with `--output-format=json`."""

from __future__ import annotations

import errno
import os

from ..outcome import ERROR, FAIL, PASS, Outcome
from .text import documents, unfinished

# What the storage got wrong; EILSEQ is data that failed verification. Other errors are about the request.
_FAULTS = (errno.EIO, errno.EILSEQ, errno.ENODATA, errno.EBADMSG, errno.ETIMEDOUT, errno.ESTALE, errno.EROFS)


def read(text: str) -> Outcome:
    found = documents(text)
    jobs = found[-1].get("jobs") if found else None  # With --status-interval, the last report has the totals.
    if not jobs:
        return unfinished(text, "fio gave no complete JSON report")
    metrics = {
        f"{direction}_MBps": sum(job[direction]["bw_bytes"] for job in jobs) / 1e6
        for direction in ("read", "write")
        if any(job[direction]["io_bytes"] for job in jobs)
    }
    errors = [job["error"] for job in jobs if job["error"]]
    if faults := [error for error in errors if error in _FAULTS]:
        cause = "what was read back differs" if faults[0] == errno.EILSEQ else os.strerror(faults[0])
        return Outcome(FAIL, f"The storage failed: {cause}.", metrics)
    if errors:
        return unfinished(text, f"fio stopped ({os.strerror(errors[0])})", metrics)
    if not metrics or "terminating on signal" in text:
        return Outcome(ERROR, "fio was interrupted, or moved no data.", metrics)
    speeds = " and ".join(f"{name.removesuffix('_MBps')}s at {speed:.0f} MB/s" for name, speed in metrics.items())
    return Outcome(PASS, f"fio finished its {speeds}.", metrics)
