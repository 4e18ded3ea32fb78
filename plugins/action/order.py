from collections.abc import Callable
from typing import Any, ClassVar

from ..plugin_utils.core.errors import InputError
from ..plugin_utils.core.orders import Orders
from ..plugin_utils.core.text import nearest
from ..plugin_utils.core.values import parse_duration
from ..plugin_utils.stages.base import FleetStage, Result
from ..plugin_utils.stages.ordering import order_from_play


def _silence(orders: Orders, host: str, fault: str, duration: str, reason: str) -> None:
    try:
        seconds = parse_duration(duration)
    except ValueError as error:
        raise InputError(f"The duration cannot be {duration!r}: {error}.") from None
    orders.silence(host, fault, orders.now + seconds, reason)


# Each order, and the options that it is called with.
ORDERS: dict[str, tuple[Callable[..., None], tuple[str, ...]]] = {
    "pause": (Orders.pause, ("reason",)),
    "resume": (Orders.resume, ()),
    "reset_breaker": (Orders.reset_breaker, ("reason",)),
    "dismiss": (Orders.dismiss, ("dependency", "reason")),
    "quarantine": (Orders.quarantine, ("host", "reason")),
    "release": (Orders.release, ("host", "reason")),
    "false_positive": (lambda orders, host, reason: orders.release(host, reason, True), ("host", "reason")),
    "serviced": (Orders.serviced, ("host", "reason")),
    "forget": (Orders.forget, ("host", "reason")),
    "silence": (_silence, ("host", "fault", "duration", "reason")),
    "emergency": (Orders.emergency, ("host", "reason")),
    "close_review": (Orders.close_review, ("host", "reason")),
}
_DETAILS = ("host", "dependency", "fault", "duration", "reason")


class ActionModule(FleetStage):
    ACTS = False
    OPTIONS: ClassVar[dict[str, Any]] = {
        "name": {"type": "str", "required": True},
        **{detail: {"type": "str", "default": ""} for detail in _DETAILS},
    }

    def perform(self) -> Result:
        given = {option: str(value or "").strip() for option, value in self.options.items()}
        name = given["name"].lower().replace("-", "_")
        if name not in ORDERS:
            raise InputError(f"{name!r} is not an order.{nearest(name, ORDERS)} The orders are {', '.join(ORDERS)}.")
        order, needed = ORDERS[name]
        if missing := [detail for detail in needed if not given[detail]]:
            raise InputError(f"The order {name} needs a {' and a '.join(missing)}.")
        # Someone who resumes "for node-3" does not expect the whole fleet to start again.
        if unused := [detail for detail in _DETAILS if given[detail] and detail not in (*needed, "reason")]:
            whole = "" if "host" in needed else " It is not about one host."
            raise InputError(f"The order {name} takes no {' and no '.join(unused)}.{whole}")
        events = order_from_play(self, lambda orders: order(orders, *(given[detail] for detail in needed)))
        return {"changed": True, "msg": " ".join(event.summary for event in events if event.kind != "state")}
