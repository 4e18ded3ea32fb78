"""Read a command's output as it comes, and give up on time even if the command cannot be killed."""

from __future__ import annotations

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Generator
from contextlib import suppress
from typing import IO, cast

_LINE_LIMIT = 1 << 20


def stream(
    command: list[str], until: float, folder: str | None = None, **variables: str
) -> Generator[bytes, None, None]:
    """Yield its output. Raises TimeoutError at the monotonic time `until`, and ChildProcessError if it fails."""
    name, *arguments = command
    program = shutil.which(name, path=variables.get("PATH"))
    if program is None:
        raise FileNotFoundError(f"{name} is not installed")
    process = subprocess.Popen(
        [program, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        cwd=folder,
        env={**os.environ, **variables, "SYSTEMD_COLORS": "0", **({"TMPDIR": folder} if folder else {})},
        start_new_session=True,
    )
    output, last = cast(IO[bytes], process.stdout), b""
    try:
        while True:
            left = until - time.monotonic()
            if left <= 0 or not select.select([output], [], [], left)[0]:
                raise subprocess.TimeoutExpired(command, 0)
            data = os.read(output.fileno(), 1 << 16)
            if not data:
                break
            last = data
            yield data
        if process.wait(max(until - time.monotonic(), 0.1)):
            said = last[-200:].decode(errors="replace").strip()
            raise ChildProcessError(f"{name} exited with status {process.returncode}: {said or 'no output'}")
    except subprocess.TimeoutExpired:
        raise TimeoutError(f"{name} did not finish in time") from None
    finally:
        output.close()
        if process.returncode is None:
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGKILL)
                process.wait(0.2)


def stream_lines(command: list[str], until: float) -> Generator[bytes, None, None]:
    rest = b""
    for data in stream(command, until):
        *lines, rest = (rest[:_LINE_LIMIT] + data).split(b"\n")
        yield from lines
