"""`gpufleet map`."""

from collections.abc import Iterator
from typing import Annotated

import jmespath
import orjson
import typer
from jmespath.exceptions import JMESPathError
from rich.console import Console

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import to_json
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Memory
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import nearest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.history import present_hosts
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.host_map import describe_host
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.outlook import clock
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.tiles import naturally
from gpufleet.overview import MOST_SHOWN
from gpufleet.stores import find_store
from gpufleet.terminal import Json, columns, console, label, print_json, text

from .options import AsJson, Inventories, StoreName


def host_map(
    hosts: Annotated[list[str] | None, typer.Argument(metavar="[HOST]...", help="Without any, every host.")] = None,
    query: Annotated[str, typer.Option(metavar="JMESPATH", help="Print what this picks from the JSON.")] = "",
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Show hosts with their devices, dependencies, storage and owners, as of the last sweep."""
    opened = find_store(store, inventory)
    records = opened.records()
    names = hosts or sorted((host.name for host in present_hosts(records)), key=naturally)
    if unknown := [name for name in names if name not in records.hosts]:
        raise InputError(f"No sweep has seen a host named {unknown[0]}.{nearest(unknown[0], records.hosts)}")
    shown = names if hosts or query or as_json else names[:MOST_SHOWN]
    memories = opened.memories(shown)
    found = [describe_host(records.hosts[name], memories.get(name) or Memory()) for name in shown]
    if query or as_json:
        print_json(_pick(query, {"hosts": found}) if query else {"hosts": found})
        return
    out = console()
    for number, host in enumerate(found):
        out.line(bool(number))
        _print(out, host, in_full=bool(hosts))
    if more := len(names) - len(shown):
        out.print(f"\nAnd {more:,} more. Name the hosts that you want, or use --json or --query.")
    if not names:
        out.print("No sweep has run.")


def _pick(query: str, data: Json) -> object:
    try:
        # JMESPath knows only JSON's own types.
        return jmespath.search(query, orjson.loads(to_json(data)))
    except (JMESPathError, TypeError) as error:
        raise InputError(f"The query fails: {str(error).splitlines()[0].rstrip(':')[:300]}") from None


def _print(out: Console, host: Json, in_full: bool) -> None:
    out.print(text(host["host"], "bold"), "is", label(host["state"]), text(f"as of {clock(host['swept_at'])}", "dim"))
    for name, value in [*_summary(host), *(_details(host) if in_full else ())]:
        if value:
            columns(out, text(f"  {name}", "dim"), text(value), widths=[13])


def _summary(host: Json) -> Iterator[tuple[str, str]]:
    yield "hardware", f"{len(host['gpus'])} x {host['model'] or 'GPU'}, {len(host['ports'])} RDMA ports"
    yield "place", ", ".join(f"{kind} {host[kind]}" for kind in ("pool", "zone") if host[kind])
    yield "depends on", ", ".join(host["dependencies"])
    yield "storage", ", ".join(_part(one, one["path"], one["use"], one["server"]) for one in host["storage"])
    yield "owners", ", ".join(host["owners"])
    yield "faults", ", ".join(host["faults"])
    yield from (("not checked", f"{probe}: {why}") for probe, why in host["unknown"].items())
    yield "fit for", ", ".join(host["fit_for"]) or "no GPU work"


def _details(host: Json) -> Iterator[tuple[str, str]]:
    yield "serial", host["serial"]
    yield "versions", ", ".join(f"{name} {version}" for name, version in host["versions"].items())
    yield from (("gpu", _part(gpu, gpu["pci"], gpu["serial"], gpu["uuid"])) for gpu in host["gpus"])
    yield from (("port", _part(port, port["name"], f"{port['best_rate']:g} Gb/s")) for port in host["ports"])
    yield from (("work", _part(w, w["name"], w["class"], w["owner"], f"{w['gpus']:g} GPUs")) for w in host["work"])
    for one in host["processes"] or ():
        yield "process", _part(one, one["name"], f"pid {one['pid']}", one["user"], *one["gpus"])


def _part(part: Json, name: str, *facts: str) -> str:
    return f"{name} ({', '.join(filter(None, (*facts, *part.get('faults', ()))))})"
