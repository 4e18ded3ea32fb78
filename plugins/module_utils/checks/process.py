"""Running a program without a shell."""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from pathlib import Path

from .outcome import NotRunError
from .tools.text import LIMIT


def find(program: str) -> str:
    path = shutil.which(program)
    if not path:
        raise NotRunError(f"{program} is not installed, or not on the PATH.")
    return str(Path(path).absolute())


def execute(command: list[str], folder: Path | None = None) -> tuple[int, bytes]:
    """Its exit status and its output. It waits for ever, so call it under the probes' runner."""
    # A file, because a pipe would stay open for as long as anything that the program left running.
    with tempfile.TemporaryFile() as output:
        status = subprocess.call([find(command[0]), *command[1:]], stdout=output, stderr=subprocess.STDOUT, cwd=folder)
        if output.seek(0, 2) > LIMIT:
            raise NotRunError(f"{Path(command[0]).name} printed more than {LIMIT >> 20} MiB.")
        output.seek(0)
        return status, output.read()


def ending(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
