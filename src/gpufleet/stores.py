"""Finding the store that sweeps use."""

import os
from collections.abc import Callable, Sequence

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Orders
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import printable
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import current_person, give_order
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store

from .terminal import print_json


def find_store(named: str, inventories: Sequence[str] | None, extra_vars: Sequence[str] = ()) -> Store:
    """`--store`, then the `gpufleet_store` of `-i`, then `$GPUFLEET_STORE`, then Ansible's default inventory."""
    if not named and (inventories or extra_vars or not os.environ.get("GPUFLEET_STORE")):
        from .inventory import store_setting  # Ansible is slow to import.

        named = store_setting(inventories or (), extra_vars)
    store = Store(named)
    if store.location.file and not store.location.file.exists():
        raise InputError(f"There is no store at {store.location}. Run a sweep first, or name yours with -i or --store.")
    return store


def order(store: Store, as_json: bool, give: Callable[[Orders], None]) -> None:
    events = give_order(store, current_person(), give)
    if as_json:
        print_json({"events": events})
    else:
        said = [event.summary for event in events if event.kind != "state"]
        print(printable(f"{said[-1].rstrip('.')}. The next sweep acts on it."))
