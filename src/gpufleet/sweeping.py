"""One sweep, with its events as they happen and its requests put to a person."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from .runner import Json, run_playbook


@dataclass
class Sweep:
    on_event: Callable[[Json], None]
    on_request: Callable[[Json], None] | None = None
    """It must answer or defer the request in the store. The playbook waits for that."""
    on_progress: Callable[[int, int], None] = lambda done, total: None

    states: dict[str, str] = field(default_factory=dict)
    hosts: dict[str, Json] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    store: str = ""
    _asked: set[tuple[str, int]] = field(default_factory=set)
    _probed: int = 0
    _total: int = 0

    def run(self, arguments: Sequence[str], stop: threading.Event | None = None) -> "Sweep":
        attended = {"GPUFLEET_ATTENDED": str(time.time()) if self.on_request else ""}
        self.problems += run_playbook("sweep", arguments, self._handle, attended, stop)
        return self

    def _handle(self, action: str, host: str, result: Json) -> None:
        for event in result.get("events", ()):
            self.events.append(event)
            self.on_event(event)
        self.problems += result.get("problems", ())
        if action == "prepare":
            self.store, self._total = result.get("store", ""), result.get("hosts", 0)
        elif action == "collect":
            self._probed += 1
            self.on_progress(self._probed, self._total)
        elif action == "request":
            self._ask(result.get("requests", ()))
        elif "states" in result:
            self.states.update(result["states"])
            self.hosts = {name: host for name, host in self.hosts.items() if name not in result["states"]}
            self.hosts.update({host["host"]: host for host in result["hosts"]})
            self.notices = result["notices"]

    def _ask(self, requests: Sequence[Json]) -> None:
        for request in requests:
            if self.on_request and (request["host"], request["number"]) not in self._asked:
                self._asked.add((request["host"], request["number"]))
                self.on_request(request)
