"""A small scheduler in one JSON file, for drills and tests. Run as a script, it is a `command` scheduler."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

Json = dict[str, Any]


class StandinError(Exception):
    """The scheduler cannot do what was asked."""


class StandinScheduler:
    """What users and administrators do. Each call holds a lock, so processes and threads may share the folder."""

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
        return [sys.executable, "-I", "-S", __file__, str(self.folder)]

    @property
    def journal(self) -> list[Json]:
        """What happened, oldest first. Each entry has `at`, `event`, `node` and `job`, and some have a `text`."""
        with self._open() as state:
            return list(state.data["journal"])

    @property
    def surveys(self) -> int:
        with self._open() as state:
            return int(state.data["surveys"])

    def submit(self, name: str, node: str | None = None, gpus: float = 8, kind: str = "batch", **more: Any) -> str:
        """Place a job on an open node with room, and return that node.

        `more` holds a workload's other fields, such as `owner` or `checkpoint`. One with `bypass` ignores blocks, one
        with `budget` refuses eviction, and a `checkpoint` is written when asked for unless it `ignores_requests`.
        Only one with `low_priority` lands on a restricted node.
        """
        with self._open() as state:
            return state.submit(name, node, gpus, kind, **more)

    def finish(self, name: str) -> None:
        with self._open() as state:
            state.finish(name)

    def where(self, name: str) -> str | None:
        """The node that a job runs on, if it runs."""
        with self._open() as state:
            return state.jobs[name]["node"] if name in state.jobs else None

    def cordon(self, node: str) -> None:
        with self._open() as state:
            state.cordon(node)

    def uncordon(self, node: str) -> None:
        """Open a node, whoever closed it."""
        with self._open() as state:
            state.uncordon(node)

    def closed(self, node: str) -> bool:
        with self._open() as state:
            return state.closed(node)

    def restricted(self, node: str) -> bool:
        """Whether the node takes only low-priority work."""
        with self._open() as state:
            return bool(state.node(node).get("restricted"))

    def set_canary(self, node: str, outcome: str) -> None:
        """How the node's canaries end: `passed`, `failed`, or never, as `waiting` or `running`."""
        with self._open() as state:
            state.node(node)["canary_outcome"] = outcome

    def report(self, node: str, **facts: Any) -> None:
        """Set what surveys say of a node's `ready`, `boot_id`, `gpus` or `labels`."""
        with self._open() as state:
            state.node(node)["facts"].update(facts)

    def stop_answering(self) -> None:
        with self._open() as state:
            state.stop_answering()

    def resume(self) -> None:
        with self._open() as state:
            state.data["answering"] = True

    def at_survey(self, nth: int, action: str, *arguments: Any, **options: Any) -> None:
        """Just before the nth survey from now, `submit`, `finish`, `cordon`, `uncordon` or `stop_answering`.

        A job that is submitted to a named node in this way lands there even if the node is closed by then.
        """
        if action == "submit" and (options.get("node") or arguments[1:]):
            options.setdefault("bypass", "it was placed by hand")
        with self._open() as state:
            state.data["planned"].append([state.data["surveys"] + nth, action, arguments, options])

    def answer(self, request: Json) -> Json:
        with self._open() as state:
            return _Protocol(state).answer(request)

    @contextmanager
    def _open(self) -> Iterator[_State]:
        with (self.folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            before = (self.folder / "state.json").read_text()
            state = _State(json.loads(before))
            yield state
            if (after := json.dumps(state.data)) != before:
                (self.folder / "state.new").write_text(after)
                (self.folder / "state.new").replace(self.folder / "state.json")


class _State:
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


class _Protocol:
    """The verbs that gpufleet sends."""

    _NOT_SHOWN = ("node", "budget", "ignores_requests", "replacement", "low_priority")

    def __init__(self, state: _State) -> None:
        self._state = state

    def answer(self, request: Json) -> Json:
        verb: Callable[[Json], Json | None] | None = getattr(self, f"do_{request['verb']}", None)
        try:
            if request["verb"] == "survey":
                self._do_what_was_planned()
            if not self._state.data["answering"]:
                raise StandinError("The scheduler does not answer.")
            return (verb(request) or {"ok": True}) if verb else {"unsupported": True}
        except StandinError as error:
            return {"error": str(error)}

    def do_survey(self, request: Json) -> Json:
        return {"nodes": {name: self._view(name) for name in request["nodes"] if name in self._state.data["nodes"]}}

    def do_gpu_nodes(self, request: Json) -> Json:
        return {"nodes": [{"name": name, "gpus": node["gpus"]} for name, node in self._state.data["nodes"].items()]}

    def do_block(self, request: Json) -> Json:
        known = [name for name in request["reasons"] if name in self._state.data["nodes"]]
        for name in known:
            if not self._state.node(name).get("blocked"):
                self._state.log("blocked", name, text=request["reasons"][name])
            self._state.node(name).update(blocked=True, reason=request["reasons"][name])
        return {"blocked": known}

    def do_unblock(self, request: Json) -> None:
        if self._state.node(request["node"])["reason"] is not None:
            self._state.node(request["node"]).update(blocked=False, reason=None)
            self._state.log("unblocked", request["node"])
            self._state.place_waiting()

    def do_notify(self, request: Json) -> None:
        for job in self._asked_about(request):
            self._state.log("notified", job["node"], job["name"], text=request["message"])

    def do_replace(self, request: Json) -> None:
        for job in self._asked_about(request):
            if "replacement" not in job:
                name = f"{job['name']}-replacement"
                self._state.jobs[name] = {**job, "name": name, "id": "", "node": None}
                job["replacement"] = name
        self._state.place_waiting()

    def do_request_checkpoint(self, request: Json) -> None:
        for job in self._asked_about(request):
            self._state.log("checkpoint_requested", job["node"], job["name"], text=request["token"])
            if job.get("checkpoint") and not job.get("ignores_requests"):
                _write_checkpoint(Path(job["checkpoint"]), request["token"])

    def do_evict(self, request: Json) -> None:
        for job in self._asked_about(request):
            jobs = self._state.jobs
            ranks = [rank for rank in jobs.values() if rank["node"] and rank.get("group") == job.get("group")]
            ranks = ranks if job.get("group") else [job]
            if not request["force"] and (budget := next(filter(None, (rank.get("budget") for rank in ranks)), None)):
                raise StandinError(f"Cannot evict {job['name']}: the disruption budget {budget} forbids it.")
            for rank in ranks:
                self._state.log("evicted", rank["node"], rank["name"])
                rank["node"] = None
                if "replacement" in rank or rank["kind"] == "interactive":
                    del jobs[rank["name"]]
        self._state.place_waiting()

    def do_tidy(self, request: Json) -> None:
        for job in self._state.jobs_on(request["node"]):
            if (spare := job.pop("replacement", None)) in self._state.jobs:
                self._state.finish(spare)

    def do_set_admissions(self, request: Json) -> None:
        if self._state.data["paused"] != request["paused"]:
            self._state.data["paused"] = request["paused"]
            self._state.log("paused" if request["paused"] else "resumed", text=", ".join(request["queues"]))

    def do_canary(self, request: Json) -> Json:
        name, node = request["node"], self._state.node(request["node"])
        if not node.get("blocked"):
            raise StandinError(f"{name} is not under gpufleet's block.")
        if not self._state.room_for(request["gpus"], [name], bypass=True):
            return {"state": "waiting", "detail": f"{name} lacks {request['gpus']:g} free GPUs."}
        if node.get("canary") != request["run"]:
            node["canary"] = request["run"]
            self._state.log("canary", name, text=" ".join(request["command"]))
        return {"state": node.get("canary_outcome", "passed")}

    def do_end_canary(self, request: Json) -> None:
        self._state.node(request["node"]).pop("canary", None)

    def do_restrict(self, request: Json) -> None:
        if not self._state.node(request["node"]).get("restricted"):
            self._state.node(request["node"])["restricted"] = True
            self._state.log("restricted", request["node"])

    def do_lift(self, request: Json) -> None:
        if self._state.node(request["node"]).pop("restricted", False):
            self._state.log("lifted", request["node"])
            self._state.place_waiting()

    def _do_what_was_planned(self) -> None:
        self._state.data["surveys"] += 1
        for due, action, arguments, options in self._state.data["planned"]:
            if due == self._state.data["surveys"]:
                getattr(self._state, action)(*arguments, **options)

    def _asked_about(self, request: Json) -> list[Json]:
        return [job for job in self._state.jobs_on(request["node"]) if job["id"] == request["workload"]["id"]]

    def _view(self, name: str) -> Json:
        node = self._state.node(name)
        return {
            "closed": self._state.closed(name),
            "ours": node["reason"] is not None,
            "theirs": "cordoned by an administrator" if node["cordoned"] else "",
            "gpus": node["gpus"],
            "work": [self._work(job) for job in self._state.jobs_on(name)],
            **node["facts"],
        }

    def _work(self, job: Json) -> Json:
        spare = self._state.jobs.get(job.get("replacement", ""), {})
        shown = {key: value for key, value in job.items() if key not in self._NOT_SHOWN}
        return {"replaced": bool(spare.get("node")), **shown, "name": f"job {job['name']}"}


def _write_checkpoint(folder: Path, token: str) -> None:
    weights = os.urandom(64)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "weights.bin").write_bytes(weights)
    manifest = {"token": token, "files": {"weights.bin": hashlib.sha256(weights).hexdigest()}}
    (folder / "gpufleet-checkpoint.json").write_text(json.dumps(manifest))


if __name__ == "__main__":
    json.dump(StandinScheduler(sys.argv[1]).answer(json.load(sys.stdin)), sys.stdout)
