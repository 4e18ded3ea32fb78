"""perftest's `ib_write_bw`, from either end, as a table or as the JSON of `--out_json`."""

from __future__ import annotations

import math
import re
from typing import Any

from ..outcome import ERROR, FAIL, PASS, Outcome
from .text import NUMBER, documents, shorten, unfinished

NOT_CONNECTED = "The server did not accept a connection"

# Older versions write MB, and mean MiB.
_GIGABITS = {"Gb/sec": 1.0, "MiB/sec": 8 * 2**20 / 1e9, "MB/sec": 8 * 2**20 / 1e9}
_HEADER = re.compile(r"^#bytes (#sl )?#iterations BW peak\S+ BW average\[(\S+)\].*", re.MULTILINE)
_ROW = re.compile(rf"^\d+ \d+(?: {NUMBER}){{3,}}$", re.MULTILINE)
_CLOSING_LINE = re.compile(r"^-{20,}$", re.MULTILINE)
_FAILURE = re.compile(r"^(?:VALIDATION: FAILED|Error: .{0,200} below .{0,200}limit).*", re.MULTILINE)
_ABORT = re.compile(r"^(?:Completion with error|Failed to (?:complete|exchange)|Error occurred)", re.MULTILINE)


def read(text: str) -> Outcome:
    if status := re.search(r"Failed status (\d+)", text):
        detail = f"A write ended with status {status[1]}; the cause may be either end, or the fabric."
        return Outcome(ERROR, detail, {"completion_status": int(status[1])})
    if "Couldn't connect to" in text:
        return unfinished(text, NOT_CONNECTED)
    reports = [document["results"] for document in documents(text) if "results" in document]
    metrics, finished = (_from_json(reports[-1]), True) if reports else _from_table(text)
    if failure := _FAILURE.search(text):
        return Outcome(FAIL, shorten(failure[0]), metrics)
    if not finished or _ABORT.search(text):
        return unfinished(text, "The ib_write_bw run did not finish", metrics)
    if not metrics["bw_average"]:
        return Outcome(ERROR, "No data was written.", metrics)
    return Outcome(PASS, f"Writes of {metrics['bytes']} bytes averaged {metrics['bw_average_Gbps']:g} Gb/s.", metrics)


def _from_table(text: str) -> tuple[dict[str, Any], bool]:
    """The last row's figures, and whether every table has rows and is closed."""
    headers = list(_HEADER.finditer(text))
    ends = [header.start() for header in headers[1:]] + [len(text)]
    metrics, finished = {}, bool(headers) and text.rfind(" BW Test") < headers[-1].start()
    for header, end in zip(headers, ends):
        rows = list(_ROW.finditer(text, header.end(), end))
        finished = finished and bool(rows and _CLOSING_LINE.search(text, rows[-1].end(), end))
        if rows:
            cells = rows[-1][0].split()
            metrics = _metrics(header[2], int(cells[0]), float(cells[4 if header[1] else 3]))
    return metrics, finished


def _from_json(results: dict[str, Any]) -> dict[str, Any]:
    """The JSON names no unit. The size times the rate, in millions of messages, shows which it is."""
    size, average = int(results["MsgSize"]), float(results["BW_average"])
    in_gigabits = math.isclose(average, size * results["MsgRate"] * 8e-3, rel_tol=0.5)
    return _metrics("Gb/sec" if in_gigabits else "MiB/sec", size, average)


def _metrics(unit: str, size: int, average: float) -> dict[str, Any]:
    # The tool gives two decimals, so a conversion has no more.
    gigabits = average if unit == "Gb/sec" else round(average * _GIGABITS[unit], 2)
    return {"unit": unit, "bytes": size, "bw_average": average, "bw_average_Gbps": gigabits}
