from collections.abc import Callable, Sequence
from typing import Any

from ansible.errors import AnsibleFilterError
from pydantic import TypeAdapter, ValidationError

from ..plugin_utils.core.records import Event
from ..plugin_utils.core.scorecard import scorecard
from ..plugin_utils.core.values import FOREVER
from ..plugin_utils.spool import plain

DOCUMENTATION = r"""
name: scorecard
short_description: Work out what faults cost, and how quickly they were handled
description:
  - The pure function behind M(gpufleet.repair.report). It reads no store or clock.
positional: now, gpu_hour_cost, since
options:
  _input:
    description:
      - Events, as P(gpufleet.repair.decide#filter) and C(gpufleet explain --all --json) give them.
        An incident counts only if its quarantine is among them.
    type: list
    elements: dict
    required: true
  now:
    description: When the period ends, in seconds since the epoch. Later events are left out.
    type: float
    required: true
  gpu_hour_cost:
    description: What one GPU costs for one hour, in any currency.
    type: float
    required: true
  since:
    description: When the period starts, in seconds since the epoch. Without it, every event counts.
    type: float
"""

EXAMPLES = r"""
- name: Show what the incidents of one host have cost
  ansible.builtin.debug:
    msg: "{{ (story.events | gpufleet.repair.scorecard(now().timestamp(), gpu_hour_cost=2)).unavailable_cost }}"
  vars:
    story: "{{ lookup('ansible.builtin.pipe', 'gpufleet explain node-1 --all --json') | from_json }}"
"""

RETURN = r"""
_value:
  description: The scorecard, as in C(gpufleet report --json).
  type: dict
"""


def scorecard_filter(events: Sequence[Any], now: float, gpu_hour_cost: float, since: float = -FOREVER) -> Any:
    try:
        end, log = float(now), TypeAdapter(list[Event]).validate_python(plain(events))
        past = sorted((event for event in log if event.at <= end), key=lambda event: event.at)
        return plain(scorecard(past, end, float(gpu_hour_cost), float(since)))
    except ValidationError as error:
        raise AnsibleFilterError(f"scorecard takes a list of gpufleet's events: {error}") from None
    except KeyError as error:
        raise AnsibleFilterError(f"An event lacks {error} in its data.") from None


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"scorecard": scorecard_filter}
