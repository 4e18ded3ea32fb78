"""nccl-tests: `all_reduce_perf` and its siblings, as a table or as the JSON of `-J`."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from ..outcome import FAIL, PASS, Outcome
from .text import NUMBER, clean, documents, unfinished

# A row is printed in pieces, so a line of NCCL's own log can land in the middle of it.
_LOG_LINE = re.compile(r"(?:\[[\d :.-]{10,30}\] )?[A-Za-z][\w.-]{0,80}:\d+:\d+ \[\d+\] NCCL INFO .*\n")
_ROW = re.compile(rf"^\d+ \d+ [a-z]\w*(?: [a-z]+)?((?: -?{NUMBER}| N/A){{4,}})(?: \d{{4}}-.*)?$", re.MULTILINE)
_COUNT = re.compile(r"\d+|[\d.]+e[-+]\d+|N/A")
_RANK = re.compile(r"^# Rank (\d+) ", re.MULTILINE)
_OUT_OF_BOUNDS = re.compile(r"^# Out of bounds values ?: (\d+)", re.MULTILINE)
_AVERAGE = re.compile(rf"^# Avg bus bandwidth ?: ({NUMBER})(?: (OK|FAILED)|\n)", re.MULTILINE)
_ABORT = re.compile(r"Test (?:NCCL |CUDA )?failure|Test timeout|exited on signal|non-zero (?:exit|status)|srun: error")


class _Run(NamedTuple):
    ranks: int
    rows: list[list[tuple[float, float | None]]]
    """For each size, the bus bandwidth and the count of wrong values, out of place and in place."""
    out_of_bounds: int | None
    average: float | None
    too_slow: bool
    finished: bool


def read(text: str) -> Outcome:
    reports = [document for document in documents(text) if "results" in document]
    run = _from_json(reports[-1]) if reports else _from_table(text)
    halves = [half for row in run.rows for half in row]
    counts = [wrong for _, wrong in halves if wrong is not None]
    metrics = {
        "ranks": run.ranks or None,
        "rows": len(run.rows),
        "avg_busbw_GBps": run.average,
        "max_busbw_GBps": max((speed for speed, _ in halves), default=None),
        "wrong_total": int(sum(counts)) if counts else None,
        **({} if run.out_of_bounds is None else {"out_of_bounds": run.out_of_bounds}),
    }
    if any(counts) or run.out_of_bounds:
        return Outcome(FAIL, "The collective returned wrong values.", metrics)
    if run.too_slow:
        return Outcome(FAIL, f"{run.average:g} GB/s is under the minimum that the tool was given.", metrics)
    if not (run.finished and run.rows) or _ABORT.search(text):
        return unfinished(text, "The nccl-tests run did not finish", metrics)
    checked = "every value was right" if counts else "wrong values were not counted"
    return Outcome(PASS, f"The bus bandwidth averaged {run.average:g} GB/s, and {checked}.", metrics)


def _from_table(text: str) -> _Run:
    text = clean(_LOG_LINE.sub(" ", text))
    # Before `#wrong`, that column held the largest rounding error, which need not be 0.
    counted = "busbw error" not in text
    rows, last_row = [], 0
    for row in _ROW.finditer(text):
        cells, last_row = row[1].split(), row.end()
        cells = cells[len(cells) % 2 :]  # The root, where there is that column.
        halves = [cells[:4], cells[len(cells) // 2 :][:4]]  # Time, algbw, busbw and #wrong. With -I, more follow.
        # In a row that was cut off, the columns shift, and a speed would be taken for a count.
        if len(cells) in (8, 16) and all(_COUNT.fullmatch(half[3]) for half in halves):
            rows.append([(float(busbw), None if n == "N/A" or not counted else float(n)) for *_, busbw, n in halves])
    bounds, averages = _OUT_OF_BOUNDS.findall(text), list(_AVERAGE.finditer(text))
    started = max(1, text.count("# nThread"), text.count("# Collective test starting"), len(bounds))
    return _Run(
        ranks=len(set(_RANK.findall(text))),
        rows=rows,
        out_of_bounds=sum(map(int, bounds)) if bounds else None,
        average=float(averages[-1][1]) if averages else None,
        too_slow=any(average[2] == "FAILED" for average in averages),
        finished=len(bounds) == len(averages) == started and averages[-1].start() > last_row,
    )


def _from_json(report: dict[str, Any]) -> _Run:
    rows = []
    for row in report["results"]:
        halves = filter(None, (row.get("out_of_place"), row.get("in_place")))
        rows.append([(float(half["bus_bw"]), half["nwrong"]) for half in halves])
    bounds, average = report.get("out_of_bounds"), report.get("average_bus_bandwidth")
    return _Run(
        ranks=len(report["config"].get("devices", [])),
        rows=rows,
        out_of_bounds=int(bounds["count"]) if bounds else None,
        average=float(average["bandwidth"]) if average else None,
        too_slow=bool(average and average["okay"] == "false"),
        finished=bool(bounds and average),
    )
