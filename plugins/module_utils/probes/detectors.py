"""What a site's own detectors report: one file for each fault, for as long as it lasts."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from .files import Facts, entries

FOLDER = "run/gpufleet/faults"
MAX_FILES, MAX_BYTES, MAX_TEXT = 64, 16384, 300


def collect(root: Path) -> Facts:
    folder = root / FOLDER
    # Editors and atomic writers leave such files about.
    names = [name for name in entries(folder) if not name.startswith(".") and not name.endswith(("~", ".tmp"))]
    reports, problems = [], []
    if len(names) > MAX_FILES:
        problems.append(f"/{FOLDER} holds {len(names)} files, and only {MAX_FILES} are read")
    for name in names[:MAX_FILES]:
        try:
            with suppress(FileNotFoundError):  # The fault cleared meanwhile.
                reports.append(_report(folder / name))
        except (OSError, ValueError) as error:
            problems.append(f"/{FOLDER}/{name}: {error}")
    return {"reports": reports, "status": "failed" if problems else "ok", "detail": "; ".join(problems)}


def _report(path: Path) -> Facts:
    if path.exists() and not path.is_file():
        raise ValueError("it is not a plain file")
    with path.open("rb") as file:
        text = file.read(MAX_BYTES).decode("utf-8-sig", errors="replace")
    given = json.loads(text) if path.suffix.lower() == ".json" else {"summary": text}
    if not isinstance(given, dict):
        raise ValueError("it must hold one JSON object")
    report = {"fault": path.name.partition(".")[0], "device": "", "summary": ""}
    report = {key: " ".join(str(given.get(key) or default).split())[:MAX_TEXT] for key, default in report.items()}
    # A pre-flight's miss is one happening, which a person can forgive. The next miss has another stamp.
    return {**report, "stamp": f"{path.name}@{path.stat().st_mtime_ns}"} if ".preflight-" in path.name else report
