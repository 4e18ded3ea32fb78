"""A scenario file: a fleet, a policy, and what happens when."""

import re
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, ValidationError, model_validator

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS, Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import (
    PREFIX,
    Policy,
    agreed,
    check_variable_size,
    is_policy_variable,
    read_policy,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.problems import explain_problem
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.repair_settings import EmptyIsMapping
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.text import nearest
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import (
    DAY,
    AnyCase,
    Duration,
    Settings,
    listify,
    typed,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass

from .yaml_file import read_yaml

MAX_HOSTS, MAX_DAYS = 20_000, 732
CHECKPOINTS = "/checkpoints"
# The simulated world stands in for these, whatever the policy says.
_WORLD = {
    "gpufleet_scheduler": "command",
    "gpufleet_scheduler_command": "simulated",
    "gpufleet_checkpoint_dirs": CHECKPOINTS,
    "gpufleet_bmc_url": "https://simulated",
    "gpufleet_reprovision_tasks": "simulated",
    **dict.fromkeys(("gpufleet_expected_gpus", "gpufleet_expected_rdma_ports", "gpufleet_rules", "gpufleet_peers")),
    # These are often vaulted or templated.
    **dict.fromkeys((PREFIX + name for name in ("bmc_username", "bmc_password", "notify", "store", "node_name")), ""),
}
_KINDS = ("workload", "xid", "fault", "approve", "deny", "reset_breaker")


class Shape(Settings):
    hosts: int = Field(ge=1, le=MAX_HOSTS)
    gpus_per_host: int = Field(default=8, ge=1, le=72)
    pools: NonNegativeInt = 0
    hosts_per_switch: NonNegativeInt = 0
    demand_gpus: int = Field(default=0, ge=0, le=10**9)
    migration: bool = True

    def place(self, index: int) -> dict[str, str]:
        pool = {"pool": f"pool-{index % self.pools + 1}"} if self.pools else {}
        return pool | ({"switch": f"switch-{index // self.hosts_per_switch + 1}"} if self.hosts_per_switch else {})


class Times(Settings):
    repair: Duration = typed("10m")
    validation: Duration = typed("10m")
    burn_in: Duration | None = None
    """Unset, it is as long as any validation."""
    checkpoint: Duration = typed("2m")
    replacement: Duration = typed("2m")
    answer: Duration | None = None
    """How long a person takes to answer any request or page. Unset, nobody answers."""


class Happening(Settings):
    at: Duration
    host: Annotated[str, AnyCase] = ""
    workload: Annotated[WorkClass | None, AnyCase] = None
    gpus: float | None = Field(default=None, ge=0, le=72)
    ran: Duration = typed("0s")
    """For a workload: how long it has run already."""
    xid: int | None = Field(default=None, ge=1, le=99_999)
    fault: Annotated[str | None, AnyCase] = None
    lasts: Duration | None = Field(default=None, alias="for")
    fixed_by: Annotated[Action | Literal["never"] | None, AnyCase] = None
    approve: Annotated[Action | None, AnyCase] = None
    deny: Annotated[Action | None, AnyCase] = None
    reset_breaker: Literal[True] | None = None

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in _KINDS) != 1:
            raise ValueError(f"an event has exactly one of {', '.join(_KINDS)}")
        if self.fixed_by not in (None, "never", *REPAIRS):
            raise ValueError(f"fixed_by is never, or one of {', '.join(REPAIRS)}")
        return self


def _within_limit(seconds: float) -> float:
    if seconds > MAX_DAYS * DAY:
        raise ValueError(f"it is longer than {MAX_DAYS} days")
    return seconds


class Scenario(Settings):
    fleet: Shape
    policy: Annotated[dict[str, Any], EmptyIsMapping] = Field(default={})
    host_policy: Annotated[dict[Annotated[str, AnyCase], dict[str, Any]], EmptyIsMapping] = Field(default={})
    times: Annotated[Times, EmptyIsMapping] = Times()
    until: Annotated[Duration, AfterValidator(_within_limit)] = typed("24h")
    events: Annotated[list[Happening], BeforeValidator(listify)] = Field(default=[], fail_fast=True)

    @property
    def names(self) -> list[str]:
        return [f"node-{number}" for number in range(1, self.fleet.hosts + 1)]

    @cached_property
    def policies(self) -> dict[str, Policy]:
        """Each host's, checked together with the events that it must judge."""
        common, policies = self._read(self.policy), {}
        for index, name in enumerate(self.names):
            place = self.fleet.place(index)
            if name in self.host_policy:
                variables = {PREFIX + field: value for field, value in place.items()}
                policies[name] = self._read(self.policy | variables | self.host_policy[name], name)
            else:
                policies[name] = common.model_copy(update=place) if place else common
        for host in (*self.host_policy, *(event.host for event in self.events if not event.reset_breaker)):
            if host not in policies:
                raise InputError(f"The fleet has no host {host!r}. Its hosts are node-1 to node-{self.fleet.hosts}.")
        for event in self.events:
            if event.fault and event.fault not in (known := policies[event.host].fault_names()):
                raise InputError(f"{event.fault} is not a fault class.{nearest(event.fault, known)}")
        agreed(policies)
        return policies

    def _read(self, given: dict[str, Any], host: str = "") -> Policy:
        variables = {**given, **_WORLD, "gpufleet_migrate_tasks": "simulated" if self.fleet.migration else ""}
        for name, value in variables.items():
            if not is_policy_variable(name):
                raise InputError(f"{name} is not a gpufleet variable. Their names start with gpufleet_.")
            check_variable_size(name, value)
            if re.search(r"\{[{%] ?\w", str(value)):
                raise InputError(f"{name} is a template or is vaulted, which needs an inventory. Write out its value.")
        return read_policy(variables, host)


def read_mapping(path: Path) -> dict[str, Any]:
    """A scenario. A file of policy variables alone is one with nothing else in it."""
    data = read_yaml(path)
    if not isinstance(data, dict) or not data:
        raise InputError(f"{path} holds no scenario or policy. Those have lines such as: fleet: {{hosts: 32}}")
    variables = {name: value for name, value in data.items() if is_policy_variable(str(name))}
    return {"policy": variables} if variables and not data.keys() & Scenario.model_fields else data


def read_policy_file(path: Path) -> dict[str, Any]:
    if not (variables := read_mapping(path).get("policy")):
        raise InputError(f"{path} holds no policy. Its variables start with gpufleet_, at the left margin.")
    return {"policy": variables}


def check(data: dict[str, Any], source: Path) -> Scenario:
    try:
        scenario = Scenario.model_validate(data)
        scenario.policies  # noqa: B018  Reading them checks them, and here the file can be named.
        return scenario
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    except ValidationError as error:
        known = [
            field.alias or name
            for part in (Scenario, Shape, Times, Happening)
            for name, field in part.model_fields.items()
        ]
        raise InputError(f"{source}: {explain_problem(error.errors()[0], known)}") from None
