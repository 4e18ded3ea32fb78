"""`gpufleet explain`."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import fit_for
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Event, HostRecord, Memory
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import nearest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.outlook import outlook
from gpufleet.overview import print_host
from gpufleet.stores import find_store
from gpufleet.terminal import columns, console, print_event, print_json, print_request, text

from .options import AsJson, Inventories, StoreName


def explain(
    host: Annotated[str, typer.Argument(metavar="HOST", help="A host's name, or a GPU's serial or UUID.")],
    everything: Annotated[bool, typer.Option("--all", help="Every incident, and not only the last.")] = False,
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Tell a host's story: what was seen, what was done, on whose authority, and what comes next."""
    opened, out = find_store(store, inventory), console()
    record = opened.hosts([host]).get(host)
    events = opened.events(host) if record else opened.events(mentions=host)
    if record is None and not events:
        raise InputError(
            f"No sweep has seen a host or a faulty GPU named {host}.{nearest(host, opened.records().hosts)}"
        )
    if record and not everything:
        events = _last_incident(events, record.incidents)
    memory = opened.memories([host]).get(host) or Memory()
    if as_json:
        about = (
            {**outlook(record), "fit_for": fit_for(record), "gpus": memory.gpus, "absent": memory.absent}
            if record
            else {}
        )
        print_json({**about, "events": events})
        return
    for event in events:
        print_event(out, {**asdict(event), "state": event.data.get("state")}, 0 if record else 8, dated=True)
        for name, value in _evidence(event):
            columns(out, text(""), text(f"  {name}", "dim"), text(value, "dim"), widths=[19, 17])
    if record:
        out.line(bool(events))
        print_host(out, view := outlook(record))
        for name, value in _about(record, memory):
            columns(out, text(f"  {name}", "dim"), text(value), widths=[10])
        for request in view["requests"]:
            print_request(out, request)


def _last_incident(events: list[Event], number: int) -> list[Event]:
    """From the findings that opened it."""
    opened_at = next((event.at for event in events if event.incident == number), 0)
    return [event for event in events if event.at >= opened_at]


def _evidence(event: Event) -> Iterator[tuple[str, str]]:
    data = event.data
    if event.kind == "fault":
        found = {**data["fault"]["details"], "boot id": data["boot_id"], **data["versions"]}
        found |= {"exposed": data["exposed"], "lately changed": data["changes"]}
    elif event.kind == "action":
        found = {"allowed by": event.actor, "logs": data.get("logs"), "overrides": data.get("overrides")}
    elif event.kind == "tests":
        results = (result for result in data["results"] if result["verdict"] != "pass")
        found = {f"{r['test']} {r['device']}": f"{r['verdict']}: {r['detail']}" for r in results}
    else:
        return
    for name, value in found.items():
        if value:
            yield name.replace("_", " "), ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _about(record: HostRecord, memory: Memory) -> Iterator[tuple[str, str]]:
    yield "hardware", f"{record.gpus} x {record.model or 'GPU'}"
    for probe, what in memory.absent.items():
        yield "not there", f"{probe.replace('_', ' ')}: {what}"
    yield "fit for", ", ".join(fit_for(record)) or "no GPU work"
