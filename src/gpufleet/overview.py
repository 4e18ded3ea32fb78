"""The hosts that need attention, as `sweep` and `status` print them."""

from collections import Counter
from collections.abc import Iterable

from rich.console import Console

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import State
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.outlook import next_for

from .terminal import Json, columns, label, text

MOST_SHOWN = 50


def print_overview(out: Console, states: Iterable[str], hosts: list[Json], notices: Iterable[str]) -> None:
    counts = Counter(states)
    total = sum(counts.values())
    breakdown = ", ".join(f"{counts[state]:,} {state}" for state in State if counts[state])
    out.print(text(f"{total:,} host{'' if total == 1 else 's'}: {breakdown}", "bold"))
    for notice in notices:
        out.print(text(notice, "bold red"))
    hosts = sorted(hosts, key=lambda host: (not host["requests"], host["state"] == State.ELIGIBLE, host["host"]))
    for host in hosts[:MOST_SHOWN]:
        out.print()
        print_host(out, host)
    if more := len(hosts[MOST_SHOWN:]):
        out.print(f"\nAnd {more:,} more. --json lists them all.")


def print_host(out: Console, host: Json) -> None:
    out.print(text(host["host"], "bold"), "is", label(host["state"]))
    for fault in host["faults"]:
        times = f" ({fault['count']:,} times)" if fault["count"] > 1 else ""
        columns(out, text(f"  {fault['severity']}", "red"), text(fault["summary"] + times), widths=[10])
    for sentence in next_for(host):
        columns(out, text("  next", "dim"), text(sentence.removeprefix("Next: ")), widths=[10])
