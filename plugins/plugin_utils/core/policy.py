"""The whole policy of a host, read from its `gpufleet_*` variables."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Self

import orjson
from pydantic import SecretStr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from .bmc_settings import BmcPolicy
from .errors import InputError
from .faults.settings import DetectionPolicy, FaultSetting
from .operations_settings import OperationsPolicy
from .problems import explain_problem
from .repair_settings import RepairPolicy
from .scheduler_settings import SchedulerPolicy
from .trial_settings import TrialPolicy
from .validation_settings import ValidationPolicy
from .values import FLEET_WIDE, nearest

PREFIX = "gpufleet_"
XID_NAME = re.compile(r"xid_[1-9]\d*")


class Policy(
    RepairPolicy, ValidationPolicy, TrialPolicy, SchedulerPolicy, DetectionPolicy, BmcPolicy, OperationsPolicy
):
    @model_validator(mode="after")
    def _consent_names_faults(self) -> Self:
        for name in self.consent:
            if not XID_NAME.fullmatch(name) and name not in self.fault_names():
                code = "".join(filter(str.isdigit, name)).lstrip("0")
                suggestion = f" Did you mean xid_{code}?" if code else nearest(name, self.fault_names())
                raise ValueError(
                    f"gpufleet_consent names {name}, which is neither a fault class nor xid_N.{suggestion}"
                )
        return self

    @model_validator(mode="after")
    def _suites_name_tests(self) -> Self:
        self.check_suites({name: self.fault_class(name).tests for name in self.fault_names()})
        return self

    def in_force(self) -> dict[str, Any]:
        """What the inventory set, for the record of an action. Secrets are masked."""
        return {PREFIX + name: value for name, value in self.model_dump(mode="json", exclude_unset=True).items()}


FLEET_WIDE_FIELDS = tuple(name for name, field in Policy.model_fields.items() if FLEET_WIDE in field.metadata)
_SECRET_FIELDS = frozenset(name for name, field in Policy.model_fields.items() if field.annotation is SecretStr)


def is_policy_variable(name: str) -> bool:
    return name.lower().startswith(PREFIX)


def read_policy(variables: Mapping[str, Any], host: str = "") -> Policy:
    """Check a host's variables. Those without the prefix are ignored."""
    given = {name.removeprefix(PREFIX): value for name, value in variables.items() if is_policy_variable(name)}
    try:
        return _validated(orjson.dumps(given, default=str, option=orjson.OPT_NON_STR_KEYS))
    except ValidationError as error:
        problems = " ".join(dict.fromkeys(map(_explain, error.errors())))
        raise InputError(f"{host}: {problems}" if host else problems) from None


@lru_cache(maxsize=1024)  # Most hosts of a fleet share their policy with many others.
def _validated(given: bytes) -> Policy:
    return Policy.model_validate(orjson.loads(given))


def _explain(problem: ErrorDetails) -> str:
    field, *path = problem["loc"] or [""]
    if not field:
        return explain_problem(problem)
    name = str(field) if is_policy_variable(str(field)) else f"{PREFIX}{field}"
    if problem["type"] == "extra_forbidden" and not path:
        suggestion = nearest(name[len(PREFIX) :], Policy.model_fields).replace("mean ", f"mean {PREFIX}")
        return f"{name} is not a gpufleet variable.{suggestion}"
    secret = field in _SECRET_FIELDS or field in ("bmc_url", "bmc_boot")
    return explain_problem({**problem, "loc": (name, *path)}, FaultSetting.model_fields, secret)


def agreed(policies: Mapping[str, Policy]) -> Policy:
    """Any host's policy, once all are known to agree on the fleet-wide values."""
    distinct = {id(policy): (host, policy) for host, policy in policies.items()}
    (first_host, first), *others = distinct.values()
    for host, policy in others:
        for name in FLEET_WIDE_FIELDS:
            if getattr(policy, name) != getattr(first, name):
                raise InputError(
                    f"{first_host} and {host} disagree on {PREFIX}{name}, which is one value for the whole fleet. "
                    "Set it for the group all."
                )
    return first
