"""`gpufleet status`."""

import time

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.capacity import measure
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.fleet import members
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import show_duration
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.history import present_hosts
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.outlook import summarise
from gpufleet.overview import print_overview
from gpufleet.stores import find_store
from gpufleet.terminal import console, print_json

from .options import AsJson, Inventories, StoreName


def status(inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False) -> None:
    """Show the hosts that need attention, and what each waits for. It reads only the store."""
    records = find_store(store, inventory).records()
    hosts = present_hosts(records)
    summary = summarise(hosts, records.fleet)
    swept_at = max((host.swept_at for host in hosts), default=0)
    capacity = measure(members(hosts, swept_at))
    if as_json:
        shown = {key: summary[key] for key in ("states", "hosts", "notices")}
        print_json({**shown, "swept_at": swept_at, "capacity": capacity, "fleet": records.fleet})
        return
    out = console()
    print_overview(out, summary["states"].values(), summary["hosts"], summary["notices"])
    age = f"The last sweep was {show_duration(time.time() - swept_at)} ago." if swept_at else "No sweep has run."
    out.print(f"\n{capacity}. {age}", style="dim")
