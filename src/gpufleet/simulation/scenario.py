"""A scenario file: a fleet, a policy, and what happens when."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.actions import REPAIRS, Action
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import (
    Policy,
    agreed,
    is_policy_variable,
    read_policy,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.problems import explain_problem
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.repair_settings import EmptyIsMapping
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import (
    DAY,
    AnyCase,
    Duration,
    Settings,
    listify,
    nearest,
    typed,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass

MAX_BYTES, MAX_HOSTS, MAX_DAYS = 16 << 20, 20_000, 732
CHECKPOINTS = "/checkpoints"
# The simulated world stands in for these, whatever the policy says.
_WORLD = {
    "gpufleet_scheduler": "command",
    "gpufleet_scheduler_command": "simulated",
    "gpufleet_checkpoint_dirs": CHECKPOINTS,
    "gpufleet_bmc_url": "https://simulated",
    "gpufleet_reprovision_tasks": "simulated",
    **dict.fromkeys(("gpufleet_expected_gpus", "gpufleet_expected_rdma_ports", "gpufleet_rules", "gpufleet_peers")),
}
_KINDS = ("workload", "xid", "fault", "approve", "deny", "reset_breaker")


class Shape(Settings):
    hosts: int = Field(ge=1, le=MAX_HOSTS)
    gpus_per_host: int = Field(default=8, ge=1, le=72)
    pools: NonNegativeInt = 0
    hosts_per_switch: NonNegativeInt = 0
    demand_gpus: NonNegativeInt = 0
    migration: bool = True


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
    gpus: float | None = Field(default=None, ge=0)
    ran: Duration = typed("0s")
    """For a workload: how long it has run already."""
    xid: PositiveInt | None = None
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


class Scenario(Settings):
    fleet: Shape
    policy: Annotated[dict[str, Any], EmptyIsMapping] = Field(default={})
    host_policy: Annotated[dict[Annotated[str, AnyCase], dict[str, Any]], EmptyIsMapping] = Field(default={})
    times: Annotated[Times, EmptyIsMapping] = Times()
    until: Duration = typed("24h")
    events: Annotated[list[Happening], BeforeValidator(listify)] = Field(default=[])

    @property
    def names(self) -> list[str]:
        return [f"node-{number}" for number in range(1, self.fleet.hosts + 1)]

    def policies(self) -> dict[str, Policy]:
        """Each host's, checked together with the events that it must judge."""
        fleet, policies = self.fleet, {}
        if self.until > MAX_DAYS * DAY:
            raise InputError(f"until is longer than {MAX_DAYS} days.")
        for name in (name for given in (self.policy, *self.host_policy.values()) for name in given):
            if not is_policy_variable(name):
                raise InputError(f"{name} is not a gpufleet variable. Their names start with gpufleet_.")
        for index, name in enumerate(self.names):
            place = {"gpufleet_pool": f"pool-{index % fleet.pools + 1}"} if fleet.pools else {}
            place |= (
                {"gpufleet_switch": f"switch-{index // fleet.hosts_per_switch + 1}"} if fleet.hosts_per_switch else {}
            )
            world = {**_WORLD, "gpufleet_migrate_tasks": "simulated" if fleet.migration else ""}
            policies[name] = read_policy({**self.policy, **place, **self.host_policy.get(name, {}), **world})
        for host in (*self.host_policy, *(event.host for event in self.events if not event.reset_breaker)):
            if host not in policies:
                raise InputError(f"The fleet has no host {host!r}. Its hosts are node-1 to node-{fleet.hosts}.")
        for event in self.events:
            if event.fault and event.fault not in (known := policies[event.host].fault_names()):
                raise InputError(f"{event.fault} is not a fault class.{nearest(event.fault, known)}")
        agreed(policies)
        return policies


def read_file(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than {MAX_BYTES >> 20} MiB.")
    return content


def read_mapping(path: Path) -> dict[str, Any]:
    """A scenario. A file of policy variables alone is one with nothing else in it."""
    try:
        data = yaml.load(read_file(path), yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(
            f"{path} is not YAML: {' '.join(re.sub('in ..byte string.., ', 'at ', str(error)).split())}"
        ) from None
    if not isinstance(data, dict) or not data:
        raise InputError(f"{path} holds no scenario. One starts with a line such as: fleet: {{hosts: 32}}")
    variables = {name: value for name, value in data.items() if is_policy_variable(str(name))}
    return {"policy": variables} if variables and "fleet" not in data else data


def check(data: dict[str, Any], source: Path) -> Scenario:
    try:
        return Scenario.model_validate(data)
    except ValidationError as error:
        known = [
            field.alias or name
            for part in (Scenario, Shape, Times, Happening)
            for name, field in part.model_fields.items()
        ]
        raise InputError(f"{source}: {explain_problem(error.errors()[0], known)}") from None
