"""Nodes, jobs and a journal, in one JSON file."""

from __future__ import annotations

import fcntl
import json
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class StandinError(Exception):
    """The scheduler cannot do what was asked."""


class State:
    def __init__(self, data: Json) -> None:
        self.data = data
        self.jobs: dict[str, Json] = data["jobs"]

    def log(self, event: str, node: str = "", job: str = "", **more: str) -> None:
        self.data["journal"].append({"at": time.time(), "event": event, "node": node, "job": job, **more})

    def node(self, name: str) -> Json:
        if name not in self.data["nodes"]:
            raise StandinError(f"There is no node named {name}.")
        return self.data["nodes"][name]  # type: ignore[no-any-return]

    def closed(self, name: str) -> bool:
        return bool(self.node(name)["cordoned"] or self.node(name).get("blocked"))

    def jobs_on(self, node: str) -> list[Json]:
        return [job for job in self.jobs.values() if job["node"] == node]

    def room_for(
        self, gpus: float, nodes: Iterable[str], bypass: bool = False, low_priority: bool = False
    ) -> str | None:
        for name in nodes:
            free = self.node(name)["gpus"] - sum(job["gpus"] for job in self.jobs_on(name))
            admits = not self.closed(name) and (low_priority or not self.node(name).get("restricted"))
            if free >= gpus and (bypass or admits):
                return name
        return None

    def submit(self, name: str, node: str | None = None, gpus: float = 8, kind: str = "batch", **more: Any) -> str:
        nodes = [node] if node else self.data["nodes"]
        place = self.room_for(gpus, nodes, bool(more.get("bypass")), bool(more.get("low_priority")))
        if place is None or name in self.jobs:
            raise StandinError(f"Cannot place {name}: it runs already, or no open node has {gpus:g} free GPUs.")
        self.place({"owner": "research", **more, "name": name, "gpus": gpus, "kind": kind}, place)
        return place

    def place(self, job: Json, node: str) -> None:
        self.data["runs"] += 1
        self.jobs[job["name"]] = {**job, "id": str(self.data["runs"]), "node": node, "started_at": time.time()}
        self.log("placed", node, job["name"])

    def place_waiting(self) -> None:
        for job in list(self.jobs.values()):
            low = bool(job.get("low_priority"))
            if job["node"] is None and (node := self.room_for(job["gpus"], self.data["nodes"], low_priority=low)):
                self.place(job, node)

    def finish(self, name: str) -> None:
        self.log("finished", self.jobs.pop(name)["node"], name)
        self.place_waiting()

    def cordon(self, node: str) -> None:
        self.node(node)["cordoned"] = True
        self.log("cordoned", node)

    def uncordon(self, node: str) -> None:
        self.node(node).update(cordoned=False, blocked=False)
        self.log("uncordoned", node)
        self.place_waiting()

    def stop_answering(self) -> None:
        self.data["answering"] = False


@contextmanager
def opened(folder: Path) -> Iterator[State]:
    """Holds a lock, so processes and threads may share the folder."""
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        before = (folder / "state.json").read_text()
        state = State(json.loads(before))
        yield state
        if (after := json.dumps(state.data)) != before:
            (folder / "state.new").write_text(after)
            (folder / "state.new").replace(folder / "state.json")
