"""What the GPUs and the kernel report while a burn-in runs."""

from __future__ import annotations

from collections.abc import Collection
from functools import partial
from pathlib import Path

from ...probes import kernel_log
from ...probes.files import Facts
from ...probes.runner import Probe, run_probes
from ..gpu import inventory
from ..outcome import ERROR, FAIL, PASS, Outcome, Result, result, worst

PROBE_SECONDS = 60
_QUIET = Outcome(PASS, "No harmful Xid and no uncorrected ECC error was seen.")
_ECC = ("corrected_ecc_errors", "uncorrected_ecc_errors")


class Watch:
    """The first look is the baseline: what came before the burn-in does not count."""

    def __init__(self, root: Path, harmless_xids: Collection[int]) -> None:
        self._root, self._harmless = root, harmless_xids
        self._cursor: Facts | None = None
        self._before: dict[str, Facts] = {}
        self._metrics: dict[str, dict[str, float]] = {}
        self._outcomes: dict[str, Outcome] = {}

    def look(self) -> None:
        # These names are not the sweep's, so that neither takes the other's probe for a stuck one of its own.
        probes: dict[str, Probe] = {
            "burn-in-gpus": partial(inventory.vitals, self._root),
            "burn-in-log": partial(kernel_log.collect, self._root, self._cursor),
        }
        answers = run_probes(probes, self._root, PROBE_SECONDS, cold=["burn-in-gpus"])
        self._read_log(answers["burn-in-log"])
        self._read_gpus(answers["burn-in-gpus"])

    def results(self) -> list[Result]:
        return [
            result("watch", device, Outcome(outcome.verdict, outcome.detail, self._metrics.get(device, {})))
            for device, outcome in self._outcomes.items()
        ]

    def _note(self, device: str, outcome: Outcome) -> None:
        self._outcomes[device] = worst([self._outcomes.get(device, outcome), outcome])

    def _read_log(self, log: Facts) -> None:
        if log["status"] != "ok":
            self._note("", Outcome(ERROR, f"The kernel log could not be watched: {log['detail']}."))
        elif self._cursor is None:
            self._cursor = {**log["cursor"], "unread": []}
        else:
            self._cursor = log["cursor"]
            for gap in log["gaps"][:1]:
                self._note("", Outcome(ERROR, f"A part of the kernel log was lost: {gap}."))
            for event in log["events"]:
                if event["kind"] == "off_bus" or (event["kind"] == "xid" and event["code"] not in self._harmless):
                    what = f"Xid {event['code']}" if event["kind"] == "xid" else "a lost GPU"
                    self._note(event["device"], Outcome(FAIL, f"The kernel logged {what}: {event['line']}"))

    def _read_gpus(self, answer: Facts) -> None:
        if answer["status"] != "ok":
            verdict = FAIL if answer["status"] == "hung" or self._before else ERROR
            self._note("", Outcome(verdict, f"The GPUs could not be watched: {answer['detail']}."))
            return
        for pci in self._before.keys() - answer["gpus"].keys():
            self._note(pci, Outcome(FAIL, "The GPU stopped answering."))
        for pci, now in answer["gpus"].items():
            before, metrics = self._before.get(pci, now), self._metrics.setdefault(pci, {})
            self._before[pci] = {**before, **now}
            if "temperature" in now:
                metrics["peak_temperature_C"] = max(now["temperature"], metrics.get("peak_temperature_C", 0))
            for name in (name for name in _ECC if name in now):  # The counts start again if the driver reloads.
                metrics[name] = metrics.get(name, 0) + max(now[name] - before.get(name, now[name]), 0)
            errors = metrics.get("uncorrected_ecc_errors")
            self._note(pci, Outcome(FAIL, f"Its uncorrected ECC errors grew by {errors}.") if errors else _QUIET)
