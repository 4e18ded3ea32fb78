"""`gpufleet report`."""

import sys
import time
from collections.abc import Sequence
from typing import Annotated

import typer
from rich.console import Console
from rich.table import Column, Table

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.stories import UNAVAILABLE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import show_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.digest import Digest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.figures import figures
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.formats import FORMATS, write
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.outlook import clock
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.period import A_WEEK, parse_since
from gpufleet.overview import print_overview
from gpufleet.stores import find_store
from gpufleet.terminal import columns, console, print_json, text

from .options import AsJson, Inventories, StoreName

_MOST_SHOWN = 5


def report(
    since: Annotated[str, typer.Option(metavar="WHEN", help="A duration, a date such as 2026-03-01, or all.")] = A_WEEK,
    csv: Annotated[str, typer.Option(metavar="FILE", help="Write the scorecard and each incident as CSV.")] = "",
    html: Annotated[str, typer.Option(metavar="FILE", help="Write the whole report as one web page.")] = "",
    metrics: Annotated[str, typer.Option(metavar="FILE", help="Write the present Prometheus metrics.")] = "",
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Say what faults cost and how quickly they were handled. It reads only the store. FILE - is standard output."""
    now, files = time.time(), {"csv": csv, "html": html, "metrics": metrics}
    if [*files.values()].count("-") + as_json > 1:
        raise InputError("Only one format can go to standard output. Give the others a file.")
    start = parse_since(since, now)
    digest = Digest(find_store(store, inventory), now, start)
    for kind, path in files.items():
        if path == "-":
            sys.stdout.buffer.write(FORMATS[kind](digest))
        elif path:
            write(digest, kind, path)
    if as_json:
        print_json(digest.whole())
    elif not any(files.values()):
        _print(digest)
    elif "-" not in files.values() and sys.stdout.isatty():
        console().print(text(f"Wrote {', '.join(filter(None, files.values()))}."))


def _print(digest: Digest) -> None:
    out = console()
    out.print(text(f"{clock(digest.since)} to {clock(digest.now)}", "dim"))
    print_overview(out, (host.state for host in digest.hosts), [], digest.notices)
    available = "" if digest.availability is None else f" Availability in this period: {digest.availability:.2%}."
    out.print(f"{digest.capacity}.{available}")

    cards = {"This period": digest.scorecard, **({"The one before": digest.previous} if digest.previous else {})}
    table = Table("Scorecard", *(Column(name, justify="right") for name in cards), box=None, pad_edge=False)
    for row in zip(*map(figures, cards.values()), strict=True):
        table.add_row(text(row[0][0], "dim"), *(text(value) for _, value in row))
    out.print("", table)

    incidents = [(one.host, f"{one.gpu_hours_in(*UNAVAILABLE):,.1f} GPU-hours", one.cause) for one in digest.costliest]
    _print_first(out, "Costliest incidents", incidents)
    for kind, title in (("hosts", "Hosts that keep failing"), ("gpus", "GPUs that keep failing")):
        offenders = [
            (one.name, f"{one.quarantines} times", ", ".join(one.faults[:3])) for one in digest.offenders[kind]
        ]
        _print_first(out, title, offenders)
    waits = [(one["host"], show_duration(digest.now - one["opened_at"]), one["command"]) for one in digest.requests]
    _print_first(out, "Waiting for a person", waits)


def _print_first(out: Console, title: str, rows: Sequence[tuple[str, str, str]]) -> None:
    if rows:
        out.print(text(f"\n{title}", "bold"))
        first = rows[:_MOST_SHOWN]
        widths = [max(len(row[column]) for row in first) for column in (0, 1)]
        for row in first:
            columns(out, *map(text, row), widths=widths)
    if more := len(rows[_MOST_SHOWN:]):
        out.print(f"And {more:,} more. --json lists them all.", style="dim")
