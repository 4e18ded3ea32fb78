"""A person's orders about the whole fleet."""

from typing import Annotated

import typer

from gpufleet.stores import find_store, order

from .options import AsJson, Inventories, Reason, StoreName


def pause(reason: Reason, inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False) -> None:
    """Start no evacuation, repair or restoration, approved or not. Detection and quarantine go on."""
    order(find_store(store, inventory), as_json, lambda orders: orders.pause(reason))


def resume(inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False) -> None:
    """End a pause."""
    order(find_store(store, inventory), as_json, lambda orders: orders.resume())


def reset_breaker(
    reason: Reason, inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False
) -> None:
    """Close the circuit breaker. Unattended repairs start again for the hosts that are still faulty."""
    order(find_store(store, inventory), as_json, lambda orders: orders.reset_breaker(reason))


def dismiss(
    dependency: Annotated[str, typer.Argument(metavar="DEPENDENCY", help="As status names it, such as switch:leaf-3.")],
    reason: Reason,
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Rule out the dependency that a shared incident blames, so that each of its hosts is repaired on its own."""
    order(find_store(store, inventory), as_json, lambda orders: orders.dismiss(dependency, reason))
