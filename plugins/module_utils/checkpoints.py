"""Reading a job's checkpoint as the job would after a move. The job wrote these files, so none is trusted."""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import Any

MANIFEST = "gpufleet-checkpoint.json"
MAX_MANIFEST = 16 << 20
_CHUNK = 8 << 20


def manifest_for(folder: Path, token: str) -> dict[str, Any] | None:
    """The manifest, once the job has written one for this very request."""
    file = folder / MANIFEST
    if not file.is_file():
        return None
    if file.stat().st_size > MAX_MANIFEST:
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
