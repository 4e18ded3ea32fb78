"""A site's own detectors: files on the host, labels on the node, and rules over the evidence."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jmespath

from .exam import Exam, make_signal
from .model import Signal
from .settings import DetectionPolicy, fault_name

LABEL = "gpufleet.io/fault"
_ALL_CLEAR = ("false", "no", "0", "ok", "none", "healthy")
_MAX_FINDING = 200


def examine_reports(exam: Exam) -> None:
    # One unreadable file leaves the probe without a whole answer, and the other files still count.
    for report in exam.probes.get("site", {}).get("reports", ()):
        fault = fault_name(report["fault"])
        summary = report["summary"] or exam.policy.fault_class(fault).meaning
        stamp = {"stamp": report["stamp"]} if report.get("stamp") else {}
        exam.report(fault, summary, "site", report["device"], details=stamp)


def label_signals(labels: dict[str, str], policy: DetectionPolicy) -> list[Signal]:
    """The faults named by `gpufleet.io/fault=NAME`, and by `gpufleet.io/fault.NAME` with any value but an all-clear."""
    signals = {}
    for key, value in labels.items():
        name = value if key == LABEL else key.removeprefix(f"{LABEL}.")
        if name and name != key and value.lower() not in _ALL_CLEAR:
            fault = fault_name(name)
            signals[fault] = make_signal(policy, fault, f"The node has the label {key}={value}.", "labels")
    return list(signals.values())


def examine_rules(exam: Exam) -> None:
    silent = set(exam.unknown)
    for fault, expression in exam.policy.rules.items():
        probe = f"rule:{fault}"
        try:
            found = jmespath.search(expression, exam.facts)
        except (ValueError, TypeError) as error:
            exam.unknown[probe] = f"the rule cannot be evaluated: {error}"[:_MAX_FINDING]
            continue
        # Over missing evidence, a comparison is neither true nor false.
        if lacking := silent & (_names(expression) & exam.probes.keys() or silent):
            exam.unknown[probe] = f"it needs {', '.join(sorted(lacking))}, which gave no answer"
        elif found:
            shown = "" if found is True else f": {json.dumps(found, ensure_ascii=False)[:_MAX_FINDING]}"
            exam.report(fault, f"The site rule {fault} matches{shown}.", probe, details={"rule": expression})


@lru_cache(maxsize=512)
def _names(expression: str) -> frozenset[str]:
    return frozenset(_fields(jmespath.compile(expression).parsed))


def _fields(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if node["type"] == "field":
            yield node["value"]
        for child in node["children"]:
            yield from _fields(child)
