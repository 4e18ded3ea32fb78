"""The commands that give or refuse permission. Who gives it is the login, and never an option."""

from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import Action
from gpufleet.stores import find_store, order

from .options import AsJson, Host, Inventories, Note, Reason, StoreName

Which = Annotated[
    Action | None, typer.Argument(metavar="[ACTION]", help="Needed if it asks for several.", case_sensitive=False)
]


def approve(
    host: Host,
    action: Which = None,
    force: Annotated[bool, typer.Option("--force", help="Accept that an interrupt overrides budgets.")] = False,
    note: Note = "",
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Approve a host's open request, once. `gpufleet explain HOST` shows it in full."""
    order(find_store(store, inventory), as_json, lambda orders: orders.answer(host, action, True, note, force))


def deny(
    host: Host,
    action: Which = None,
    note: Note = "",
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Deny a host's request, or take back an approval that is not yet used. It can still be approved later."""
    order(find_store(store, inventory), as_json, lambda orders: orders.answer(host, action, False, note))


def emergency(
    host: Host,
    accept_loss: Annotated[str, typer.Option("--accept-loss", help="The loss that you accept, in your words.")],
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Stop the work that is on a quarantined host, and repair it at the next sweep.

    It skips the idle wait, the window and the cooldown. It never erases data, and it leaves a review open.
    """
    order(find_store(store, inventory), as_json, lambda orders: orders.emergency(host, accept_loss))


def close_review(
    host: Host, reason: Reason, inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False
) -> None:
    """Close the review that an emergency on this host left open."""
    order(find_store(store, inventory), as_json, lambda orders: orders.close_review(host, reason))
