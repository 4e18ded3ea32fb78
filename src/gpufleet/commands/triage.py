"""`gpufleet triage`: what a saved kernel log says, and what it calls for."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import heaviest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.kernel_verdicts import Finding, fold, judge
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable
from gpufleet.files import read_chunks
from gpufleet.saved_log import SavedLog

from .options import AsJson

_MOST_SHOWN = 40
_STEPS = {
    "reset_gpu": "reset the GPU (nvidia-smi --gpu-reset -i UUID), or reboot if that fails",
    "reboot": "reboot it",
    "service": "have a person check the hardware",
}


def triage(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A saved kernel log, plain or gzip. - is standard input.")],
    as_json: AsJson = False,
) -> None:
    """Explain a saved kernel log: what happened, and what to do."""
    saved = SavedLog(read_chunks(log))
    findings = judge(saved.events.facts())
    events = [_event(finding) for finding in findings]
    causes = fold(findings)
    result = {
        "events": events,
        "quarantine": any(cause.severity.quarantines for cause in causes),
        "action": heaviest(cause.action for cause in causes) or "none",
        "lines_from_programs": saved.from_programs,
    }
    if saved.garbled:
        doubt = f"The line with {printable(saved.garbled)} is cut off or garbled, so its code cannot be read."
        if not result["quarantine"]:
            raise InputError(f"{doubt} Mend or remove it, or give the original log.")
        typer.echo(doubt, err=True)
    if not saved.size:
        typer.echo("The log is empty, so it says nothing about the host.", err=True)
    if as_json:
        print(json.dumps(result))
    elif saved.size:
        print("\n".join(_explain(causes, result)))


def _event(finding: Finding) -> dict[str, Any]:
    device = finding.event["device"]
    return {
        "kind": finding.event["kind"],
        "code": finding.event["code"],
        "pci": device if ":" in device else None,
        "count": finding.count,
        "device": device or None,
        "fault": finding.reading.fault,
        "severity": finding.severity,
        "meaning": finding.reading.meaning,
        "line": finding.event["line"],
    }


def _explain(causes: list[Finding], result: dict[str, Any]) -> Iterator[str]:
    if not causes:
        yield "No GPU, network, storage or host fault is in this log.\n"
    for cause in causes[:_MOST_SHOWN]:
        yield f"{cause.severity.upper():9}{cause.summary}"
        yield f"{'':9}Log: {printable(cause.event['line'])}"
        for follower in cause.followers[:_MOST_SHOWN]:
            yield f"{'':9}Likely consequence: {follower.summary}"
        if cause.reading.advice:
            yield f"{'':9}NVIDIA's recommended action: {cause.reading.advice}."
        yield ""
    if len(causes) > _MOST_SHOWN:
        yield f"{len(causes) - _MOST_SHOWN} more faults, none worse than these, are listed by --json.\n"
    if result["lines_from_programs"]:
        yield f"Left out: {result['lines_from_programs']} line(s) like kernel events, which programs logged.\n"
    if result["quarantine"]:
        yield f"What to do: take the host out of service, move its work off, and {_STEPS[result['action']]}."
        yield "Test it under load before it takes work again."
    elif any(cause.severity == "warning" for cause in causes):
        yield "What to do: keep the host in service, and watch whether this returns. No repair is called for."
    else:
        yield "What to do: keep the host in service. No repair is called for."
