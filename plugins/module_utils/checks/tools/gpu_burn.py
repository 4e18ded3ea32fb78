"""gpu-burn. It exits 0 even when it has found a faulty GPU, so only its output tells."""

from __future__ import annotations

import re

from ..outcome import ERROR, FAIL, PASS, Outcome
from .text import listed, unfinished

_SUMMARY = re.compile(r"^Tested (\d+) GPUs?:((?:\nGPU \d+: (?:OK|FAULTY))*)", re.MULTILINE)
_PROGRESS = re.compile(r"^[\d.]+% proc'd: ([^:\n]*) errors: ([^:\n]*) temps:", re.MULTILINE)


def read(text: str) -> Outcome:
    summaries, progress = list(_SUMMARY.finditer(text)), list(_PROGRESS.finditer(text))
    faulty = {int(gpu) for gpu in re.findall(r"^GPU (\d+): FAULTY", text, re.MULTILINE)}
    for line in progress:
        faulty.update(gpu for gpu, errors in enumerate(line[2].split("- ")) if "WARNING" in errors)
    gpus = int(summaries[-1][1]) if summaries else None
    metrics = {"gpus": gpus, "faulty_gpus": sorted(faulty)}
    if faulty:
        return Outcome(FAIL, f"gpu-burn found GPU {listed(sorted(faulty))} faulty.", metrics)
    if "(DIED!)" in text:
        return unfinished(text, "A worker of gpu-burn died", metrics)

    whole = gpus and all(int(summary[1]) == summary[2].count("OK") for summary in summaries)
    if not whole or max(text.rfind("proc'd:"), text.rfind("Burning for")) > summaries[-1].start():
        return unfinished(text, "The gpu-burn run did not finish", metrics)
    # Its summary calls a GPU OK that never returned a result.
    done = [part.split()[0] for part in progress[-1][1].split(" - ")] if progress else []
    if idle := [gpu for gpu, products in enumerate(done) if products == "0"]:
        return Outcome(ERROR, f"GPU {listed(idle)} finished no work, so it was not tested.", metrics)
    return Outcome(PASS, f"gpu-burn found no error on {gpus} GPUs.", metrics)
