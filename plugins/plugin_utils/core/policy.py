"""The whole policy of a host, read from its `gpufleet_*` variables."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from operator import attrgetter
from typing import Any, Self

import orjson
from pydantic import ConfigDict, SecretStr, ValidationError, model_validator
from pydantic_core import ErrorDetails

from ...module_utils.checks.arguments import ARGUMENTS
from .as_typed import as_meant, check_size
from .bmc_settings import BmcPolicy
from .errors import InputError
from .faults.settings import DetectionPolicy, FaultSetting
from .operations_settings import OperationsPolicy
from .problems import explain_problem
from .repair_settings import RepairPolicy
from .scheduler_settings import SchedulerPolicy
from .text import nearest
from .trial_settings import TrialPolicy
from .validation_settings import ValidationPolicy
from .values import FLEET_WIDE

PREFIX = "gpufleet_"
XID_NAME = re.compile(r"xid_[1-9]\d*")


class Policy(
    RepairPolicy, ValidationPolicy, TrialPolicy, SchedulerPolicy, DetectionPolicy, BmcPolicy, OperationsPolicy
):
    # Built at import, and so once for all of Ansible's forks.
    model_config = ConfigDict(defer_build=False)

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

    @model_validator(mode="after")
    def _test_options_exist(self) -> Self:
        """The module would say so only after a repair, when the host is to be validated."""
        _check_options(f"{PREFIX}test_options", self.test_options, ARGUMENTS)
        return self

    def in_force(self) -> dict[str, Any]:
        """What the inventory set, for the record of an action. Secrets are masked."""
        return {PREFIX + name: value for name, value in self.model_dump(mode="json", exclude_unset=True).items()}


def _check_options(where: str, given: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if name not in known:
            raise ValueError(f"{where}.{name[:60]} is not an option of health_tests.{nearest(name, known)}")
        if isinstance(value, dict) and "options" in known[name]:
            _check_options(f"{where}.{name}", value, known[name]["options"])


BmcPolicy.model_rebuild()
FLEET_WIDE_FIELDS = tuple(name for name, field in Policy.model_fields.items() if FLEET_WIDE in field.metadata)
_SECRET_FIELDS = frozenset(name for name, field in Policy.model_fields.items() if field.annotation is SecretStr)
# Hosts with the same one of these take turns, or share an incident.
_PLACES = ("pool", "zone", "switch", "rack")
# Nearly every host has its own of these. They are checked apart, so that the rest is checked once for all hosts.
_OWN_TEXT, _OWN_BMC = (*_PLACES, "node_name"), ("bmc_url", "bmc_username", "bmc_password")
_BY_LETTERS = {name.replace("_", ""): name for name in sorted(Policy.model_fields, key=len, reverse=True)}


@lru_cache(maxsize=4096)
def is_policy_variable(name: str) -> bool:
    """Also one whose prefix is mistyped, since passing over `gpu_fleet_automatic: false` would allow repairs."""
    return f"{name.lower()}_".startswith(PREFIX) or bool(_mistyped(name))


def _mistyped(name: str) -> str:
    """The field that the name is meant for."""
    letters = re.sub("[^a-z]", "", name.lower())
    for ending, field in _BY_LETTERS.items() if letters.startswith("g") else ():
        if letters.endswith(ending) and SequenceMatcher(None, letters[: -len(ending)], "gpufleet").ratio() > 0.85:
            return field
    return ""


def read_policy(variables: Mapping[str, Any], host: str = "") -> Policy:
    """Check a host's variables. Those that are not the policy's are ignored."""
    given = {name: value for name, value in variables.items() if is_policy_variable(name)}
    try:
        for name, value in given.items():
            check_variable_size(name, value)
        return _validated(orjson.dumps(given, default=str, option=orjson.OPT_NON_STR_KEYS))
    except ValidationError as error:
        problems = " ".join(dict.fromkeys(map(_explain, error.errors()[:10])))
    except InputError as error:
        problems = str(error)
    except (RecursionError, orjson.JSONEncodeError):
        problems = f"A {PREFIX} variable is nested too deeply, or is not UTF-8 text."
    raise InputError(f"{host}: {problems}" if host else problems)


def check_variable_size(name: str, value: object) -> None:
    try:
        check_size(value)
    except ValueError as error:
        raise InputError(f"{name} is too large: {error}.") from None


@lru_cache(maxsize=1024)  # Most hosts of a fleet share their policy with many others.
def _validated(variables: bytes) -> Policy:
    given = dict(_field(name, value) for name, value in orjson.loads(variables).items())
    own = {name: given.pop(name) for name in _OWN_TEXT if isinstance(given.get(name), str)}
    if bmc := {name: given.pop(name) for name in _OWN_BMC if name in given}:
        own |= {name: value for name, value in BmcPolicy.model_validate(bmc) if name in bmc}
    return _shared(orjson.dumps(given)).model_copy(update=own)


@lru_cache(maxsize=1024)
def _shared(fields: bytes) -> Policy:
    given = orjson.loads(fields)
    policy = Policy.model_validate(given)
    for name, value in given.items():
        if isinstance(read := getattr(policy, name), dict) and len(read) < len(value or ()):
            raise InputError(f"{PREFIX}{name} has one key twice, spelt in two ways: {', '.join(value)[:200]}.")
    return policy


def _field(variable: str, value: Any) -> tuple[str, Any]:
    name = variable.removeprefix(PREFIX)
    if variable == "gpufleet":
        raise InputError("Variables do not go under gpufleet. Write each by its whole name, such as gpufleet_mode.")
    if name == variable or name not in Policy.model_fields:
        suggestion = nearest(_mistyped(variable) or variable[len(PREFIX) :], Policy.model_fields)
        # Escapes show a BOM or a no-break space. What follows a colon may be a secret.
        shown = re.split("[:=]", ascii(variable)[1:-1])[0][:100]
        raise InputError(f"{shown} is not a gpufleet variable.{suggestion.replace('mean ', f'mean {PREFIX}')}")
    try:
        return name, value if name == "bmc_password" else as_meant(value, Policy.model_fields[name])
    except ValueError as error:
        raise InputError(_explain({"type": "value_error", "loc": (name,), "msg": str(error), "input": value})) from None


def _explain(problem: ErrorDetails) -> str:
    if not problem["loc"]:
        return explain_problem(problem)
    field, *path = problem["loc"]
    secret = field in _SECRET_FIELDS or field in ("bmc_url", "bmc_boot")
    return explain_problem({**problem, "loc": (f"{PREFIX}{field}", *path)}, FaultSetting.model_fields, secret)


def agreed(policies: Mapping[str, Policy]) -> Policy:
    """Any host's policy, once all are known to agree on the fleet-wide values, and on how places are spelt."""
    distinct = {id(policy): (host, policy) for host, policy in policies.items()}
    (first_host, first), *others = distinct.values()
    fleet_wide = attrgetter(*FLEET_WIDE_FIELDS)
    for host, policy in others:
        if fleet_wide(policy) != fleet_wide(first):
            name = next(name for name in FLEET_WIDE_FIELDS if getattr(policy, name) != getattr(first, name))
            raise InputError(
                f"{first_host} and {host} disagree on {PREFIX}{name}, which is one value for the whole fleet. "
                "Set it for the group all."
            )
    for name in _PLACES if others else ():
        spellings: dict[str, str] = {}
        for place, host in {getattr(policy, name): host for host, policy in distinct.values()}.items():
            if (other := spellings.setdefault(place.casefold(), place)) != place:
                raise InputError(f"{host}: {PREFIX}{name} is {place}, and elsewhere {other}. Spell it one way.")
    return first
