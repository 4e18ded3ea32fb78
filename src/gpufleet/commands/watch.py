"""`gpufleet watch`."""

import signal
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import parse_duration, show_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.inventory import store_setting
from gpufleet.runner import Json
from gpufleet.terminal import console, print_event, print_json, text
from gpufleet.watch import listeners
from gpufleet.watch.listeners import Address
from gpufleet.watch.meter import Meter
from gpufleet.watch.watcher import Watcher

from .options import AnsibleArguments, ExtraVars, Inventories, Limit, playbook_arguments


def watch(
    more: AnsibleArguments = None,
    inventory: Inventories = None,
    limit: Limit = "",
    extra_vars: ExtraVars = None,
    interval: Annotated[str, typer.Option(help="From the start of one sweep to the start of the next.")] = "5m",
    suspect_interval: Annotated[str, typer.Option(help="How often to look at suspect hosts, or off.")] = "1m",
    listen: Annotated[str, typer.Option(help="Where to serve /alerts and /metrics, or off.")] = "127.0.0.1:9779",
    syslog: Annotated[str, typer.Option(help="Where to take syslog over UDP and TCP, or off.")] = "127.0.0.1:5514",
    as_json: Annotated[bool, typer.Option("--json", help="Print each event as a line of JSON.")] = False,
) -> None:
    """Sweep on an interval, and look at a host at once when syslog or Alertmanager hints at it.

    A hint is never evidence: only what the probes then find on the host counts. SIGTERM or Ctrl-C ends it.
    """
    seconds = _interval(interval, "--interval")
    for_suspects = 0 if suspect_interval.strip().lower() == "off" else _interval(suspect_interval, "--suspect-interval")
    http_address, syslog_address = Address.parse(listen, "--listen"), Address.parse(syslog, "--syslog")
    meter = Meter(Store(store_setting(inventory or (), extra_vars or ()), read_only=True))
    out, one_line_at_a_time = console(), threading.Lock()

    def tell(event: Json) -> None:
        with one_line_at_a_time:
            if as_json:
                print_json(event)
                out.file.flush()
            else:
                print_event(out, event, host_width=8, dated=True)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="gpufleet-")))
        arguments = playbook_arguments(inventory, limit, extra_vars, more)
        watcher = Watcher(arguments, seconds, for_suspects, folder, meter, tell)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: watcher.stop())
        said = [f"Sweeping every {show_duration(seconds)}."]
        if syslog_address:
            stack.enter_context(listeners.syslog(syslog_address, watcher))
            said.append(f"Syslog: {syslog_address}.")
        if http_address:
            stack.enter_context(listeners.http(http_address, watcher, meter.render))
            said.append(f"Alerts and metrics: http://{http_address}/alerts and /metrics.")
        console(stderr=True).print(text(" ".join(said)))
        watcher.run()


def _interval(given: str, option: str) -> float:
    try:
        if (seconds := parse_duration(given)) < 1:
            raise ValueError("the shortest is 1s")
    except ValueError as error:
        raise InputError(f"{option} cannot be {given!r}: {error}.") from None
    return seconds
