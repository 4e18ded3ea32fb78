"""One host in one pass: its record, policy and evidence, and the steps and holds decided for it."""

from collections.abc import Callable
from typing import Any

from .actions import Action
from .evidence import Evidence
from .fleet import Fleet
from .incident import Attempt, Incident
from .policy import Policy
from .records import Memory
from .states import State
from .steps import Hold, Step, Task
from .work import NodeView


class Case:
    __slots__ = ("draft", "evidence", "fleet", "intents", "now", "policy", "record")

    def __init__(self, name: str, evidence: Evidence, policy: Policy, fleet: Fleet) -> None:
        self.evidence = evidence
        self.policy = policy
        self.fleet = fleet
        self.draft = fleet.draft
        self.now = fleet.draft.now
        self.record = fleet.draft.edit(name)
        self.intents: dict[Task, Callable[[], None]] = {}

    @property
    def incident(self) -> Incident:
        assert self.record.incident, "only an eligible host has no incident"
        return self.record.incident

    @property
    def attempts(self) -> list[Attempt]:
        """Those of the open incident."""
        return [attempt for attempt in self.record.attempts if attempt.incident == self.incident.number]

    @property
    def memory(self) -> Memory:
        return self.draft.memory(self.record.name)

    @property
    def node(self) -> NodeView | None:
        """The scheduler's view, if it gave one."""
        node = self.evidence.node
        return node if node and not node.error else None

    def do(self, task: Task, reason: str, intent: Callable[[], None] | None = None, **what: Any) -> None:
        """Plan a step. Its intent is recorded only when the step is claimed at the gate."""
        if self.policy.mode == "observe":
            self.hold("observe", f"Would go on, but gpufleet_mode is observe. {reason}", waits_for="platform")
            return
        self.record.steps.append(Step(self.record.name, task, reason, **what))
        if intent:
            self.intents[task] = intent

    def hold(self, code: str, reason: str, until: float | None = None, waits_for: str = "") -> None:
        hold = Hold(self.record.name, code, reason, until, waits_for)
        if hold not in self.record.holds:
            self.record.holds.append(hold)

    def move(self, state: State, reason: str) -> None:
        self.draft.move(self.record, state, reason)

    def log(self, kind: str, summary: str, /, **data: Any) -> None:
        self.draft.log(kind, summary, self.record, **data)

    def log_action(self, action: Action, by: str, summary: str, /, **data: Any) -> None:
        """Record an action with its authority. Whoever sets the variables has that authority, so they go with it."""
        authority = {"policy": self.policy.in_force(), "overrides": self.evidence.overrides}
        self.draft.log("action", summary, self.record, by, action=action, **authority, **data)

    def page(self, code: str, reason: str, waits_for: str) -> None:
        """Hold until a person steps in, and tell them once."""
        self.hold(code, reason, waits_for=waits_for)
        if code not in self.incident.paged:
            self.incident.paged.append(code)
            self.log("page", reason, code=code)
