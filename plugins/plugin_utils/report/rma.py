"""The archive that goes to the vendor with a retired host. It holds neither the policy nor the records of jobs."""

import io
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import orjson

from ..core.actions import REPAIRS, Action
from ..core.records import Event, HostRecord, Memory
from ..core.text import printable


@dataclass(frozen=True)
class Dossier:
    record: HostRecord
    memory: Memory | None
    events: list[Event]
    logs: Path
    gap: str
    """Why no logs could be taken today."""
    now: float

    def write(self, folder: Path) -> Path:
        name = f"rma-{self.logs.name}-{datetime.fromtimestamp(self.now, UTC):%Y%m%dT%H%M%SZ}"
        evidence = self._evidence()
        texts = {
            "summary.txt": "\n".join([*_summary(evidence), ""]).encode(),
            "evidence.json": orjson.dumps(evidence, option=orjson.OPT_INDENT_2),
        }
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        with tarfile.open(bundle := folder / f"{name}.tar.gz", "w:gz") as archive:
            for file, content in texts.items():
                entry = tarfile.TarInfo(f"{name}/{file}")
                entry.size, entry.mtime = len(content), int(self.now)
                archive.addfile(entry, io.BytesIO(content))
            for file in evidence["logs"]:
                archive.add(self.logs / file.removeprefix("logs/"), f"{name}/{file}")
        return bundle

    def _evidence(self) -> dict[str, Any]:
        memory = self.memory or Memory()
        retirement = [event for event in self.events if event.data.get("action") == Action.RMA][-1]
        return {
            "host": self.record.name,
            "retired": _line(retirement),
            "machine": {key: value for key, value in memory.identity.items() if key != "machine_id"},
            "gpus": memory.gpus,
            "versions": memory.versions,
            "present_faults": [fault.label for fault in self.record.live_faults],
            "faults": [
                {**_line(event), "details": event.data["fault"]["details"], "versions": event.data["versions"]}
                for event in self.events
                if event.kind == "fault"
            ],
            "repairs": [_line(event) for event in self.events if _is_about_a_repair(event)],
            "logs": [f"logs/{file.relative_to(self.logs)}" for file in sorted(self.logs.glob("*/*"))],
            "no_logs_today": self.gap,
        }


def _is_about_a_repair(event: Event) -> bool:
    if event.kind == "action":
        return event.data["action"] in REPAIRS
    return event.kind in ("boot", "hardware") or "repair" in event.data or "results" in event.data


def _line(event: Event) -> dict[str, str]:
    return {"at": f"{datetime.fromtimestamp(event.at, UTC):%Y-%m-%d %H:%M:%S} UTC", "summary": event.summary}


def _summary(evidence: dict[str, Any]) -> Iterator[str]:
    def dated(lines: Iterable[dict[str, Any]]) -> list[str]:
        return [f"{line['at']}  {line['summary']}" for line in lines]

    gap = evidence["no_logs_today"]
    sections = {
        f"Return of {evidence['host']}": dated([evidence["retired"]]),
        "Machine": [f"{name}: {value}" for name, value in evidence["machine"].items()],
        "GPUs": [f"{gpu.pci}  serial {gpu.serial or 'unknown'}  {gpu.uuid}  {gpu.model}" for gpu in evidence["gpus"]],
        "Versions": [f"{name}: {value}" for name, value in evidence["versions"].items()],
        "Faults now": evidence["present_faults"],
        "Faults seen": dated(evidence["faults"]),
        "Repairs tried": dated(evidence["repairs"]),
        "Logs": [*evidence["logs"], *([f"None could be taken today: {gap}"] if gap else [])],
    }
    for title, lines in sections.items():
        yield title
        for line in lines or ["None on record."]:
            yield "  " + printable(line)
        yield ""
