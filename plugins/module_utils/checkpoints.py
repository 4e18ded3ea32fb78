"""Reading a job's checkpoint as the job would after a move. The job wrote these files, so none is trusted."""

from __future__ import annotations

import hashlib
import json
import stat
from pathlib import Path
from typing import Any

from .probes.squash import as_root_or_owner

MANIFEST = "gpufleet-checkpoint.json"
MAX_MANIFEST = 16 << 20
_CHUNK = 8 << 20


def is_whole(folder: Path, token: str) -> bool:
    """False until the job has answered this request. A checkpoint that is not whole raises ValueError."""

    def check() -> bool:
        manifest = manifest_for(folder, token)
        if manifest is not None:
            verify(folder, manifest)
        return manifest is not None

    return as_root_or_owner(folder, check)


def manifest_for(folder: Path, token: str) -> dict[str, Any] | None:
    """The manifest, once the job has written one for this very request."""
    file = folder / MANIFEST
    try:
        found = file.stat()  # From Python 3.14 on, `is_file` takes a denial for absence.
    except (FileNotFoundError, NotADirectoryError):
        return None
    if not stat.S_ISREG(found.st_mode):
        return None
    if found.st_size > MAX_MANIFEST:
        raise ValueError(f"{MANIFEST} is larger than {MAX_MANIFEST >> 20} MiB")
    try:
        manifest = json.loads(file.read_bytes())
    except ValueError:
        return None  # It may be half written.
    return manifest if isinstance(manifest, dict) and manifest.get("token") == token else None


def verify(folder: Path, manifest: dict[str, Any]) -> None:
    files = manifest.get("files")
    if not isinstance(files, dict) or not files:
        raise ValueError(f"{MANIFEST} lists no files")
    for name, expected in files.items():
        file = (folder / name).resolve()
        if not file.is_relative_to(folder.resolve()) or not file.is_file():
            raise ValueError(f"{name} is not a file in the checkpoint folder")
        digest = hashlib.sha256()
        with file.open("rb") as stream:
            while chunk := stream.read(_CHUNK):
                digest.update(chunk)
        if digest.hexdigest() != str(expected).lower():
            raise ValueError(f"{name} does not match its checksum")
