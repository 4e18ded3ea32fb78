"""A small scheduler for drills and tests."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from .protocol import Protocol, main
from .state import Json, StandinError, opened

__all__ = ["StandinError", "StandinScheduler"]


class StandinScheduler:
    """What users and administrators do."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).absolute()

    @classmethod
    def create(cls, folder: str | Path, nodes: Iterable[str] | Mapping[str, float]) -> StandinScheduler:
        """`nodes` are names with 8 GPUs each, or a mapping of names to GPUs."""
        gpus = nodes if isinstance(nodes, Mapping) else dict.fromkeys(nodes, 8)
        scheduler = cls(folder)
        scheduler.folder.mkdir(parents=True, exist_ok=True)
        known: Json = {name: {"gpus": gpus[name], "reason": None, "cordoned": False, "facts": {}} for name in gpus}
        state = {"nodes": known, "jobs": {}, "journal": [], "planned": [], "answering": True, "paused": False}
        (scheduler.folder / "state.json").write_text(json.dumps({**state, "runs": 0, "surveys": 0}))
        return scheduler

    @property
    def command(self) -> list[str]:
        """The value for `gpufleet_scheduler_command`."""
        start = f"import sys; sys.path.append({str(Path(__file__).parents[3])!r}); from {main.__module__} import main"
        return [sys.executable, "-I", "-S", "-c", f"{start}; main()", str(self.folder)]

    @property
    def journal(self) -> list[Json]:
        """What happened, oldest first. Each entry has `at`, `event`, `node` and `job`, and some have a `text`."""
        with opened(self.folder) as state:
            return list(state.data["journal"])

    @property
    def surveys(self) -> int:
        with opened(self.folder) as state:
            return int(state.data["surveys"])

    def submit(self, name: str, node: str | None = None, gpus: float = 8, kind: str = "batch", **more: Any) -> str:
        """Place a job on an open node with room, and return that node.

        `more` holds a workload's other fields, such as `owner` or `checkpoint`. One with `bypass` ignores blocks, one
        with `budget` refuses eviction, and a `checkpoint` is written when asked for unless it `ignores_requests`.
        Only one with `low_priority` lands on a restricted node.
        """
        with opened(self.folder) as state:
            return state.submit(name, node, gpus, kind, **more)

    def finish(self, name: str) -> None:
        with opened(self.folder) as state:
            state.finish(name)

    def where(self, name: str) -> str | None:
        """The node that a job runs on, if it runs."""
        with opened(self.folder) as state:
            return state.jobs[name]["node"] if name in state.jobs else None

    def cordon(self, node: str) -> None:
        with opened(self.folder) as state:
            state.cordon(node)

    def uncordon(self, node: str) -> None:
        """Open a node, whoever closed it."""
        with opened(self.folder) as state:
            state.uncordon(node)

    def closed(self, node: str) -> bool:
        with opened(self.folder) as state:
            return state.closed(node)

    def restricted(self, node: str) -> bool:
        """Whether the node takes only low-priority work."""
        with opened(self.folder) as state:
            return bool(state.node(node).get("restricted"))

    def set_canary(self, node: str, outcome: str) -> None:
        """How the node's canaries end: `passed`, `failed`, or never, as `waiting` or `running`."""
        with opened(self.folder) as state:
            state.node(node)["canary_outcome"] = outcome

    def report(self, node: str, **facts: Any) -> None:
        """Set what surveys say of a node's `ready`, `boot_id`, `gpus` or `labels`."""
        with opened(self.folder) as state:
            state.node(node)["facts"].update(facts)

    def stop_answering(self) -> None:
        with opened(self.folder) as state:
            state.stop_answering()

    def resume(self) -> None:
        with opened(self.folder) as state:
            state.data["answering"] = True

    def at_survey(self, nth: int, action: str, *arguments: Any, **options: Any) -> None:
        """Just before the nth survey from now, `submit`, `finish`, `cordon`, `uncordon` or `stop_answering`.

        A job that is submitted to a named node in this way lands there even if the node is closed by then.
        """
        if action == "submit" and (options.get("node") or arguments[1:]):
            options.setdefault("bypass", "it was placed by hand")
        with opened(self.folder) as state:
            state.data["planned"].append([state.data["surveys"] + nth, action, arguments, options])

    def answer(self, request: Json) -> Json:
        with opened(self.folder) as state:
            return Protocol(state).answer(request)
