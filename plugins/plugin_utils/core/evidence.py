"""What a pass knows about a host, beyond its record."""

from dataclasses import dataclass, field
from typing import Any

from .steps import Report, Task
from .work import NodeView

# The sources outside the host, named as its own probes are. `reach` is whether the host gave facts at all.
REACH, SCHEDULER, LABELS, BMC = "reach", "scheduler", "labels", "bmc"


@dataclass(slots=True)
class Collection:
    """One attempt to probe a host."""

    at: float
    """The controller's time just before it asked."""
    facts: dict[str, Any] | None = None
    error: str = ""
    """Why there are no facts."""
    silent: bool = False
    """Nothing answered. A host that refuses a login, or whose probe crashes, is not silent."""
    runs_control: bool = False
    """The controller or the store runs on this host."""
    took: float = 0


@dataclass(frozen=True, slots=True)
class BmcReading:
    at: float
    """The controller's time just before it asked."""
    power: str = ""
    health: str = ""
    """Both in Redfish's words, such as `Off` and `Critical`."""
    error: str = ""


@dataclass(slots=True)
class Evidence:
    collection: Collection | None = None
    node: NodeView | None = None
    reports: list[Report] = field(default_factory=list)
    claim: Task | None = None
    """The caller is about to do this. If the plan has that step, the intent is recorded."""
    overrides: dict[str, Any] = field(default_factory=dict)
    """The policy variables set on the command line, to be recorded with an action."""
    bmc: BmcReading | None = None
