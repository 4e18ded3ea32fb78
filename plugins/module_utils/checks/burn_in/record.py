"""What a burn-in keeps on its host's disk."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...probes.files import write
from ..outcome import Outcome, Result, result

FOLDER = "var/lib/gpufleet/burn-in"


class Record:
    """The module writes `request` and the supervisor `progress`. Whichever first knows how it ended writes `ending`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.program, self.log, self.alive = folder / "supervisor.pyz", folder / "log", folder / "alive.lock"

    def has(self, name: str) -> bool:
        return (self.folder / f"{name}.json").exists()

    def read(self, name: str) -> Any:
        return json.loads((self.folder / f"{name}.json").read_text())

    def write(self, name: str, value: object) -> None:
        write(self.folder / f"{name}.json", json.dumps(value).encode())

    def end(self, outcome: Outcome | None = None) -> None:
        """Without an outcome, it came to its own end and the tests say the rest."""
        draft = f"ending-{os.getpid()}"
        self.write(draft, [result("burn_in", "", outcome)] if outcome else [])
        with suppress(FileExistsError):
            os.link(self.folder / f"{draft}.json", self.folder / "ending.json")
        (self.folder / f"{draft}.json").unlink()

    def report(self) -> dict[str, Any]:
        ended = self.has("ending")  # Read first, as the last progress is written before it.
        progress: dict[str, Any] = {"elapsed": 0, "rounds": 0, "tests": []}
        if self.has("progress"):
            progress = self.read("progress")
        tests: list[Result] = progress.pop("tests")
        return {"running": not ended, **progress, **({"tests": self.read("ending") + tests} if ended else {})}
