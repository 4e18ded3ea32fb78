"""Testing a host that is open to jobs, without harming one that lands and without blaming the host for it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..preflight import state
from ..probes import tenants
from ..probes.daemons import is_daemon
from .gpu import inventory, suite
from .gpu.suite import Options
from .outcome import ERROR, PASS, Outcome, Result, result
from .run import INVENTORY_SECONDS

TEST = "execution"


class _Lookout:
    """A program opens the driver's devices before it asks for a context or for memory, so it shows here first."""

    def __init__(self, root: Path, daemons: Sequence[str]) -> None:
        self._root, self._daemons = root, daemons
        self.seen = ""

    def sees_work(self) -> bool:
        if not self.seen:
            work = (p for p in tenants.collect(self._root)["processes"] if not is_daemon(p["name"], self._daemons))
            self.seen = next((f"{process['name']} (pid {process['pid']})" for process in work), "")
        return bool(self.seen)


def run_while_idle(options: Options) -> list[Result]:
    root = Path(options["root"])
    lookout, log = _Lookout(root, options["daemons"]), state.unanswered_log(root)
    seconds = min(INVENTORY_SECONDS, options["deadline"])
    gpus, untested = inventory.select(root, [], options["expected_gpus"], seconds)
    results = [result(TEST, device, outcome) for device, outcome in untested]
    if not all(gpu.shareable for gpu in gpus):
        return _left_out("The compute mode is not Default, so a job that landed during the test would get no GPU.")
    if gpus and not lookout.sees_work():
        results += suite.run_on_each([TEST], gpus, options, root, options["deadline"], stop=lookout.sees_work)
    if lookout.sees_work():
        return _left_out(f"It gave way to {lookout.seen}.")
    if all(each["verdict"] == PASS for each in results):
        state.clear_log(root, log)
    return results


def _left_out(why: str) -> list[Result]:
    return [result(TEST, "", Outcome(ERROR, why))]
