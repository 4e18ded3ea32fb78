"""nvbandwidth, as text or as the JSON of `-j`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from ..outcome import ERROR, FAIL, PASS, Outcome
from .text import NUMBER, documents, listed, shorten, unfinished

_FAULT = re.compile(r"Invalid value when checking the pattern|h_errorFlag == 0|(?:ECC|NVLINK)_UNCORRECTABLE")
_ERROR = re.compile(r"^(?:error|not found):| in expression ", re.MULTILINE | re.IGNORECASE)
_RUNNING = re.compile(r"Running (\w+)\.")
_SUM = re.compile(rf"(?:SUM|&&&& PERF) (\w+) ({NUMBER})(?: .*)?")
_CLOSING_NOTE = "NOTE: The reported results"
_OPENING_NOTE = "NOTE: This tool reports"  # Up to 0.5, which print nothing at the end.


def read(text: str) -> Outcome:
    found = documents(text)
    metrics, problem = _from_json(found) if found else _from_text(text)
    if fault := _FAULT.search(text):
        return Outcome(FAIL, f"A copy was corrupted: {fault[0]}.", metrics)
    if problem:
        return unfinished(text, problem, metrics)
    if not metrics:
        return Outcome(ERROR, "nvbandwidth measured nothing: every test was waived.")
    return Outcome(PASS, f"nvbandwidth measured {listed(metrics)}.", metrics)


def _from_text(text: str) -> tuple[dict[str, Any], str]:
    metrics: dict[str, Any] = {}
    cells: list[str] = []
    running, dropped = "", False
    for line in text.splitlines():
        if started := _RUNNING.fullmatch(line):
            dropped, running, cells = dropped or bool(running), started[1], []
        elif total := _SUM.fullmatch(line):
            metrics.update(_figures(total[1], float(total[2]), cells))
            running, cells = "", []
        elif line.startswith(("Waived", "Waiving")):
            running = ""
        elif re.match(r"(?:\d+|CPU|GPU)\b", line):
            cells += re.findall(r"(?<!\S)\d+\.\d+(?!\S)", line)
    last_start = max(text.rfind("Running "), text.rfind("nvbandwidth Version"))
    closed = text.rfind(_CLOSING_NOTE) > last_start or (_OPENING_NOTE in text and text.endswith("\n"))
    finished = closed and not (running or dropped or _ERROR.search(text))
    return metrics, "" if finished else "The nvbandwidth run did not finish"


def _from_json(found: list[dict[str, Any]]) -> tuple[dict[str, Any], str]:
    metrics, problem = {}, ""
    for document in found:
        report = document.get("nvbandwidth") or {"error": "the JSON is cut off, or is not its own"}
        if "error" in report:
            problem = f"nvbandwidth did not finish: {shorten(report['error']).rstrip('.')}"
        for case in report.get("testcases") or []:
            if case["status"] == "Passed" and "error" not in case:
                cells = (cell for row in case["bandwidth_matrix"] for cell in row)
                metrics.update(_figures(case["name"], float(case["sum"]), cells))
            elif case["status"] != "Waived":
                problem = shorten(f"{case['name']} ended as {case['status']}")
    return metrics, problem


def _figures(name: str, total: float, cells: Iterable[str]) -> dict[str, Any]:
    values = [float(cell) for cell in cells if re.fullmatch(NUMBER, cell) and float(cell)]  # 0 is an old N/A.
    unit = "ns" if "latency" in name else "GBps"
    return {name: {f"sum_{unit}": total, f"min_{unit}": min(values)}} if values else {}
