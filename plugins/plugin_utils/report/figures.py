"""The scorecard's figures, in words."""

from collections.abc import Mapping
from typing import Any

from ..core.values import show_duration

LABELS = {
    "incidents": "Incidents",
    "open_incidents": "Still open",
    "seconds_to_quarantine": "First evidence to quarantine, median",
    "seconds_evacuating": "Evacuation, median",
    "seconds_awaiting_approval": "Approval wait, median",
    "seconds_under_repair": "Repair, median",
    "seconds_validating": "Validation and observation, median",
    "repairs": "Repairs",
    "pages": "Requests and pages",
    "jobs_placed_after_signal": "Jobs placed after the first signal",
    "jobs_interrupted": "Jobs interrupted",
    "lost_gpu_hours": "Work lost, GPU-hours",
    "unavailable_gpu_hours": "Unavailable, GPU-hours",
    "unavailable_cost": "Unavailable, cost",
    "recurrences": "Recurrences within 7 days",
    "false_positives": "False positives",
    "testing_gpu_hours": "Testing, GPU-hours",
    "faults_caught_by_tests": "Faults caught by tests",
    "reserved_gpu_hours": "Reserved, GPU-hours",
    "active_gpu_hours": "Active, GPU-hours",
    "useful_gpu_hours": "Active and not lost, GPU-hours",
}


def figures(scorecard: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [(label, show_figure(name, scorecard[name])) for name, label in LABELS.items() if name in scorecard]


def show_figure(name: str, value: Any) -> str:
    if name == "repairs":
        return f"{sum(value.values()):,}"
    if name.startswith("seconds_"):
        return "-" if value["median"] is None else show_duration(value["median"])
    return f"{value:,.1f}" if isinstance(value, float) else f"{value:,}"
