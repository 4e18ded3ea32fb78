"""The command line of the pre-flight."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from ..probes import gpu, pci, rdma
from ..probes.files import Facts, answered
from ..probes.runner import Probe, run_probes
from . import passive, state
from .state import Miss

PASSED, MISSED, COULD_NOT_TELL = 0, 1, 2


def main(settings: Facts) -> int:
    parser = argparse.ArgumentParser(
        description="Check this host before a job. Exits 0 on a pass, 1 on a miss, and 2 if it could not tell."
    )
    parser.add_argument("--execution", action="store_true", help="also run a checked kernel on the job's own GPUs")
    parser.add_argument("--container", action="store_true", help="expect only the job's GPUs, and no kernel log")
    arguments = parser.parse_args()
    check = _Check(settings, arguments.container)
    check.passive()
    if arguments.execution and not (check.misses[""] or check.doubts):
        check.active()
    try:
        check.record()
    except OSError as error:
        check.doubts.append(f"The result cannot be left for the next sweep: {error}.")
    misses = [miss.text for found in check.misses.values() for miss in found]
    for line in [*(f"miss: {miss}" for miss in misses), *(f"cannot tell: {doubt}" for doubt in check.doubts)]:
        print("gpufleet pre-flight:", "".join(filter(str.isprintable, line)), file=sys.stderr)
    if misses or check.doubts:
        return MISSED if misses else COULD_NOT_TELL
    tested = f" GPUs that ran the execution test: {', '.join(filter(None, check.misses)) or 'none'}."
    print(f"gpufleet pre-flight: passed.{tested if arguments.execution else ''}")
    return PASSED


class _Check:
    def __init__(self, settings: Facts, container: bool) -> None:
        self._settings, self._container, self._root = settings, container, Path(settings["root"])
        self._facts: dict[str, Facts] = {}
        self.misses: dict[str, list[Miss]] = {"": []}
        """By each GPU that was tested. The empty name is the host."""
        self.doubts: list[str] = []

    def passive(self) -> None:
        root, settings = self._root, self._settings
        probes: dict[str, Probe] = {
            "gpu": partial(gpu.collect, root, settings["pynvml"]),
            "pci": partial(pci.collect, root),
        }
        if settings["rdma_ports"]:
            probes["rdma"] = partial(rdma.collect, root)
        if not self._container:
            probes["kernel_log"] = partial(state.unanswered_log, root)
        self._facts = run_probes(probes, root, settings["deadline"], quick=probes.keys() - {"gpu"}, cold=["gpu"])
        judges: dict[str, Callable[[Facts, Facts], Iterator[Miss]]] = {
            "gpu": partial(passive.gpu_misses, all_visible=not self._container),
            "pci": passive.bus_misses,
            "rdma": passive.port_misses,
            "kernel_log": passive.log_misses,
        }
        for name, facts in self._facts.items():
            # A driver that gives no answer may be a miss itself.
            found = state.unwaived(root, judges[name](facts, settings)) if answered(facts) or name == "gpu" else []
            self.misses[""] += found
            if not (answered(facts) or found):
                self.doubts.append(f"The {name} probe gave no answer: {facts['detail']}.")

    def active(self) -> None:
        from .active import try_own_gpus  # Only here, as the passive part has no time for it.

        for each in try_own_gpus(self._root, self._facts["gpu"]["gpus"], os.environ, self._settings["deadline"]):
            said = f"GPU {each['device']}: {each['detail']}" if each["device"] else each["detail"]
            if each["verdict"] == "error":
                self.doubts.append(said)
            else:
                self.misses.setdefault(each["device"], []).extend([Miss(said)] if each["verdict"] == "fail" else [])

    def record(self) -> None:
        # A container sees too little to say that the host's miss is over.
        whole = "container" if self._container else "host"
        for device, found in self.misses.items():
            if found or device or not self.doubts:
                state.report(self._root, device or whole, device, found)
        if "kernel_log" in self._facts and not self.misses[""]:
            state.clear_log(self._root, self._facts["kernel_log"])
