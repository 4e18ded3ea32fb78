"""The stand-in as a `command` scheduler."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

from .state import Json, StandinError, State, opened


class Protocol:
    """The verbs that gpufleet sends."""

    _NOT_SHOWN = ("node", "budget", "ignores_requests", "replacement", "low_priority")

    def __init__(self, state: State) -> None:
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


def main() -> None:
    request = json.load(sys.stdin)
    with opened(Path(sys.argv[1])) as state:
        answer = Protocol(state).answer(request)
    json.dump(answer, sys.stdout)
