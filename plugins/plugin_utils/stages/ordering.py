"""A person's order, given through a playbook."""

from collections.abc import Callable

from .. import awx
from ..core.orders import Orders
from ..core.records import Event
from ..people import current_person, give_order
from .base import Stage


def order_from_play(stage: Stage, order: Callable[[Orders], None]) -> list[Event]:
    awx.require_lasting_store(stage.store.location)
    return give_order(stage.store, awx.launcher(stage.variables) if awx.in_job() else current_person(), order)
