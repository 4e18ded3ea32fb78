from typing import Any, ClassVar

from ..plugin_utils.core.errors import InputError
from ..plugin_utils.core.orders import Orders
from ..plugin_utils.stages.base import FleetStage, Result
from ..plugin_utils.stages.ordering import order_from_play


class ActionModule(FleetStage):
    OPTIONS: ClassVar[dict[str, Any]] = {"batch": {"type": "str", "required": True}}

    def perform(self) -> Result:
        is_named = self.variables.get("ansible_limit") or "gpufleet_hosts" in self.variables
        if not is_named and len(self.hosts) == len(self.variables["groups"]["all"]):
            raise InputError("Burn-in closes hosts to work. Name them with --limit, even if they are all.")
        policies = self.begin(self.hosts).policies
        if observed := [host for host, policy in policies.items() if policy.mode == "observe"]:
            raise InputError(f"Burn-in closes a host to work, and gpufleet_mode is observe for {observed[0]}.")
        if not all(policy.burn_in for policy in policies.values()):
            raise InputError("gpufleet_burn_in is 0s. Give the burn-in a length, such as -e gpufleet_burn_in=24h.")
        if not (batch := str(self.options["batch"]).strip()):
            raise InputError("The batch needs a name.")

        def order(orders: Orders) -> None:
            for host in self.hosts:
                orders.burn_in(host, batch, policies[host].burn_in)

        return {"changed": bool(order_from_play(self, order))}
