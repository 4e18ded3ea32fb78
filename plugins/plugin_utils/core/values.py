"""The kinds of value that a policy holds, read as people type them."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any

import pytimeparse2
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PlainValidator

MINUTE, HOUR, DAY = 60, 3600, 86400
FOREVER = math.inf
_LONGEST_YEARS = 1000
# A bare number has no unit, and YAML reads an unquoted 1:30 as 90. pytimeparse2 alone would take 1.2.3s for 0s.
_DURATION = re.compile(r"0|((\d{1,12}(\.\d+)?|\.\d+) ?[a-z]+,? ?){1,8}")

# Marks a policy field, in `Annotated`, on which every host must agree.
FLEET_WIDE = "fleet-wide"


class Settings(BaseModel):
    """A part of the policy. Field names lack the `gpufleet_` prefix, and their docstrings are the reference."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,  # Most parts are only ever bases of the whole.
        validate_default=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


def typed(text: str) -> Any:
    """A default, as a person would write it."""
    return Field(default=text)


def fold_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def listify(value: Any) -> Any:
    """Read one item, or none, as a list."""
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def as_list(value: Any) -> Any:
    """Words with commas between them are a list, as in Ansible. `Mon,Wed 09:00-17:00` is one item."""
    if not isinstance(value, str):
        return listify(value)
    items = [item.strip() for item in value.split(",")]
    if not all(items):
        raise ValueError("it has an empty item. Write [] for none, and after -e put a value with spaces in quotes")
    return [value] if any(" " in item for item in items) else items


def parse_duration(value: object) -> float:
    text = " ".join(str(value).lower().split())
    seconds = pytimeparse2.parse(text) if _DURATION.fullmatch(text) else None
    if seconds is None:
        raise ValueError("it is not a duration; write one such as 90s, 30m, 2h or 1h30m")
    if seconds > _LONGEST_YEARS * 365 * DAY:
        raise ValueError(f"it is longer than {_LONGEST_YEARS:,} years")
    return float(seconds)


def _takes_time(seconds: float) -> float:
    if seconds <= 0:
        raise ValueError("it must be longer than 0s")
    return seconds


def show_duration(seconds: float) -> str:
    if seconds == FOREVER:
        return "forever"
    left, parts = round(seconds), []
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE), ("s", 1)):
        count, left = divmod(left, size)
        if count:
            parts.append(f"{count}{unit}")
    return "".join(parts) or "0s"


@dataclass(frozen=True)
class Limit:
    """A number of hosts, a share of the fleet, or the lower of both."""

    count: int | None = None
    percent: float | None = None

    @classmethod
    def parse(cls, value: object) -> "Limit":
        words = (word.strip() for part in listify(value) for word in re.split(r", |(?<=%),", str(part)))
        parts = [re.fullmatch(r"(\d{1,9})|(\d{0,9}\.?\d{1,9}) ?%", word) for word in words]
        counts = [int(part[1]) for part in parts if part and part[1]]
        percents = [float(part[2]) for part in parts if part and part[2]]
        if not parts or not all(parts) or max(percents, default=0) > 100:
            raise ValueError("it is not a limit; write a count (5), a share up to 100% (2%), or both ([2%, 5])")
        return cls(min(counts, default=None), min(percents, default=None))

    def of(self, hosts: int, at_least: int) -> int:
        """The limit for a fleet of this size. `at_least` lifts a share, so that small fleets are not left at 0."""
        bounds = [] if self.count is None else [self.count]
        if self.percent is not None:
            bounds.append(max(at_least, int(hosts * self.percent / 100)) if self.percent else 0)
        return min(bounds)

    def __str__(self) -> str:
        share = None if self.percent is None else f"{self.percent:g}%"
        return ", ".join(str(part) for part in (share, self.count) if part is not None)


AnyCase = BeforeValidator(fold_case)
OneOrMore = BeforeValidator(as_list)
Duration = Annotated[float, PlainValidator(parse_duration), PlainSerializer(show_duration)]
Timeout = Annotated[Duration, AfterValidator(_takes_time)]
HostLimit = Annotated[Limit, PlainValidator(Limit.parse), PlainSerializer(str)]
Names = Annotated[tuple[str, ...], OneOrMore]
