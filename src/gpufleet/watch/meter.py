"""The fleet's metrics, with those of the watch itself."""

import threading

from prometheus_client import CollectorRegistry, Counter, Gauge, generate_latest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.metrics import render
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store


class Meter:
    def __init__(self, store: Store) -> None:
        self._store, self._one_at_a_time = store, threading.Lock()
        ours = self._registry = CollectorRegistry()
        self.hints = Counter(
            "gpufleet_watch_hints", "Hints by what became of them.", ["source", "outcome"], registry=ours
        )
        self.runs = Counter("gpufleet_watch_runs", "Runs that have ended.", ["kind", "outcome"], registry=ours)
        self.ready = Gauge("gpufleet_watch_ready", "1 while a started run waits for the next hint.", registry=ours)

    def render(self) -> bytes:
        with self._one_at_a_time:
            return render(self._store) + generate_latest(self._registry)
