"""Printing. Text from hosts, pods and people is never markup, and never a control sequence."""

import sys
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

import orjson
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable

Json = Mapping[str, Any]

_STYLES = {
    **dict.fromkeys(("eligible", "restored", "tests", "cleared"), "green"),
    **dict.fromkeys(("suspect", "request", "awaiting_approval", "answer"), "yellow"),
    **dict.fromkeys(("quarantined", "fault", "failure", "page", "retired"), "red"),
    **dict.fromkeys(("evacuating", "under_repair", "validating", "action"), "cyan"),
}
_LABEL_WIDTH = len("awaiting_approval")


def console(stderr: bool = False) -> Console:
    # In a pipe or a log, a line stays one line.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False, width=width)


def text(value: object, style: str = "") -> Text:
    return Text(printable(str(value), lines=True), style)


def label(word: str) -> Text:
    return text(word, _STYLES.get(word, "dim"))


def print_json(value: object) -> None:
    print(orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS).decode())


def columns(out: Console, *cells: Text, widths: Iterable[int]) -> None:
    """One row whose last cell wraps under itself."""
    if not out.is_terminal:
        padded = [cell.plain.ljust(width) for cell, width in zip(cells, widths, strict=False)]
        print("  ".join([*padded, " ".join(cells[-1].plain.splitlines())]), file=out.file, flush=True)
        return
    grid = Table.grid(padding=(0, 2))
    for width in widths:
        grid.add_column(width=width, no_wrap=True)
    grid.add_column(overflow="fold")
    grid.add_row(*cells)
    out.print(grid)


def print_event(out: Console, event: Json, host_width: int = 0, dated: bool = False) -> None:
    when = f"{datetime.fromtimestamp(event['at']):{'%Y-%m-%d ' if dated else ''}%H:%M:%S}"
    host = [text(event["host"] or "fleet", "bold")] if host_width else []
    widths = [len(when), *([max(host_width, len(host[0]))] if host else []), _LABEL_WIDTH]
    columns(
        out, text(when, "dim"), *host, label(event.get("state") or event["kind"]), text(event["summary"]), widths=widths
    )


def print_request(out: Console, request: Json) -> None:
    out.print(text(f"\n{request['host']} asks for {request['action']}", "bold yellow"))
    for question, answer in request["brief"].items():
        columns(out, text(f"  {question}", "dim"), text(answer), widths=[13])
