"""A person's orders about one host."""

from datetime import datetime
from typing import Annotated

import typer

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import parse_duration
from gpufleet.stores import find_store, order

from .options import AsJson, Host, Inventories, Note, Reason, StoreName


def quarantine(
    host: Host, reason: Reason, inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False
) -> None:
    """Close a host to new work until you release it, or say that it was serviced. Its work carries on."""
    order(find_store(store, inventory), as_json, lambda orders: orders.quarantine(host, reason))


def release(
    host: Host,
    reason: Reason,
    false_positive: Annotated[bool, typer.Option("--false-positive", help="Nothing was wrong with it.")] = False,
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """End a host's incident without validation. A fault that is still there opens a new one, unless silenced."""
    order(find_store(store, inventory), as_json, lambda orders: orders.release(host, reason, false_positive))


def serviced(
    host: Host, note: Note = "", inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False
) -> None:
    """Say that a part was swapped, firmware updated or the host replaced. It is tested before it returns."""
    order(find_store(store, inventory), as_json, lambda orders: orders.serviced(host, note or "no note"))


def forget(
    host: Host, reason: Reason, inventory: Inventories = None, store: StoreName = "", as_json: AsJson = False
) -> None:
    """Stop counting and showing a host that is gone from the inventory. If a sweep finds it, its incident goes on."""
    order(find_store(store, inventory), as_json, lambda orders: orders.forget(host, reason))


def silence(
    host: Host,
    fault: Annotated[str, typer.Argument(metavar="FAULT", help="A fault class, or xid_N.")],
    until: Annotated[str, typer.Option(help="A date such as 2030-01-31, or a duration such as 3d. 0 ends it.")],
    reason: Reason,
    inventory: Inventories = None,
    store: StoreName = "",
    as_json: AsJson = False,
) -> None:
    """Ignore one fault on one host for a time."""
    order(
        find_store(store, inventory),
        as_json,
        lambda orders: orders.silence(host, fault, _time(until, orders.now), reason),
    )


def _time(text: str, now: float) -> float:
    try:
        at = datetime.fromisoformat(text).timestamp() if "-" in text else now + parse_duration(text)
    except ValueError:
        raise InputError(
            f"--until cannot be {text!r}. Write a date such as 2030-01-31, or a duration such as 3d."
        ) from None
    if at < now:
        raise InputError(f"--until {text} is in the past.")
    return at
