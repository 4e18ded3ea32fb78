"""`dcgmi diag` of DCGM 2 to 4, as a table or as JSON."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..outcome import ERROR, FAIL, PASS, Outcome
from .text import documents, listed, shorten, unfinished

_SKIPPED = ("Skip", "Skipped", "Not Run")
_STATUSES = ("Pass", "Fail", "Warn", *_SKIPPED)
_MAJOR_BY_KEY = {"DCGM Diagnostic": 4, "DCGM GPU Diagnostic": 3}

_BORDER = re.compile(r"\+-+\+-+\+")
_CATEGORY = re.compile(r"[+|]-+ (\w[\w ]*) -+\+-+[+|]")
_ROW = re.compile(r"\|([^|]*)\|(.*)\|")
# "Pass", "Pass - All" and "Fail - GPUs: 1, 2", and from DCGM 4 "GPU1: Fail".
_RESULT = re.compile(rf"(?:([A-Z]\w*?) ?(\d+): )?({'|'.join(_STATUSES)})(?: - (?:All|GPUs?: ([\d, ]+)))?")


class _Result(NamedTuple):
    category: str
    test: str
    status: str
    gpus: list[int]


class _Report:
    def __init__(self) -> None:
        self.major: int | None = None
        self.results: list[_Result] = []
        self.warnings: list[str] = []
        self.problem = ""


def read(text: str) -> Outcome:
    found = documents(text)
    report = _from_json(found) if found else _from_table(text)
    if not report.results:
        return unfinished(text, report.problem or "DCGM reported no test")

    statuses: dict[str, set[str]] = {}
    for result in report.results:
        statuses.setdefault(result.test, set()).add(result.status)
    failed = [test for test, seen in statuses.items() if "Fail" in seen]
    skipped = [test for test, seen in statuses.items() if seen <= set(_SKIPPED)]
    gpus = sorted({gpu for result in report.results if result.status == "Fail" for gpu in result.gpus})
    metrics = {"dcgm_major": report.major, "failed_tests": failed, "failed_gpus": gpus, "skipped_tests": skipped}
    ending = f": {shorten(report.warnings[0])}" if report.warnings else "."
    if failed:
        return Outcome(FAIL, f"DCGM failed {listed(failed)}{f' on GPU {listed(gpus)}' * bool(gpus)}{ending}", metrics)
    if report.problem:
        return unfinished(text, report.problem, metrics)
    ran = [result for result in report.results if result.category != "Deployment" and result.status not in _SKIPPED]
    if not ran:
        return Outcome(ERROR, "DCGM checked its software only: every hardware test was skipped or left out.", metrics)
    # A result that names no GPU is for all of them, unless DCGM 4 follows it with a row for each.
    tested = {gpu for result in ran for gpu in result.gpus}
    for_all = any(not result.gpus for result in ran) and (report.major != 4 or not tested)
    if not for_all and (untested := {gpu for result in report.results for gpu in result.gpus} - tested):
        metrics["untested_gpus"] = sorted(untested)
    note = f", and skipped {listed(skipped)}" if skipped else ""
    return Outcome(PASS, f"DCGM ran {len(statuses) - len(skipped)} tests without a failure{note}{ending}", metrics)


def _from_table(text: str) -> _Report:
    report, category, test, closed, warning = _Report(), "", "", False, False
    for line in text.splitlines():
        if _BORDER.fullmatch(line):
            closed, test = bool(test), ""
        elif heading := _CATEGORY.fullmatch(line):
            category, closed = heading[1], False
        elif row := _ROW.fullmatch(line):
            name, value = row[1].strip(), row[2].strip()
            if name == "DCGM Version":
                report.major = _major(value)
            elif result := _RESULT.fullmatch(value):
                test, warning = name or test, False
                numbers = re.findall(r"\d+", result[2] if result[1] == "GPU" else result[4] or "")
                report.results.append(_Result(category or "Deployment", test, result[3], [*map(int, numbers)]))
            elif name and (warning := name.startswith(("Warning", "Error"))):
                report.warnings.append(value)
            elif warning:
                report.warnings[-1] = (report.warnings[-1] + value)[:1000]  # It wraps in the middle of words.
    if report.results and (not closed or ("Running iteration" in text and "Passed all" not in text)):
        report.problem = "The DCGM run did not finish"
    return report


def _from_json(found: list[dict[str, Any]]) -> _Report:
    report = _Report()
    for document in found:
        if document.get("Overall Result", "Pass") != "Pass":
            report.problem = "The DCGM run did not finish"
        for run in document.get("iterations") or [document]:
            _add_run(report, run or {})
    return report


def _add_run(report: _Report, run: dict[str, Any]) -> None:
    key = next((key for key in _MAJOR_BY_KEY if key in run), "")
    body = run.get(key, {})
    version = run.get("metadata", {}).get("version") or body.get("version") or run.get("version") or ""
    report.major = _major(version) or _MAJOR_BY_KEY.get(key, report.major)
    if error := body.get("runtime_error") or run.get("runtime_error"):
        report.problem = f"DCGM could not run: {shorten(error).rstrip('.')}"
    elif not body:
        report.problem = "The JSON is cut off, or is not DCGM's"
    for category in filter(None, body.get("test_categories") or []):
        for test in filter(None, category.get("tests") or []):  # DCGM 3 leaves nulls between them.
            report.results += _results(category["category"], test, report.warnings)


def _results(category: str, test: dict[str, Any], warnings: list[str]) -> Iterator[_Result]:
    summary = [test["test_summary"]] if "test_summary" in test else []
    for result in [*test.get("results", []), *summary] or [{"status": "Not Run"}]:
        status = result["status"].title()
        if status not in _STATUSES:
            raise ValueError(f"no such status: {shorten(status)}")
        said = result.get("warnings") or []
        for each in [said] if isinstance(said, str) else said:
            warnings.insert(
                0 if status == "Fail" else len(warnings), each if isinstance(each, str) else each["warning"]
            )
        entity = result.get("entity_id", "") if result.get("entity_group", "GPU") == "GPU" else ""
        numbers = re.findall(r"(?<![.\d])\d+", str(result.get("gpu_id", result.get("gpu_ids", entity))))
        yield _Result(category, test["name"], status, [*map(int, numbers)])


def _major(version: str) -> int | None:
    major = version.partition(".")[0]
    return int(major) if major.isdigit() else None
