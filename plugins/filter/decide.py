from collections.abc import Callable, Mapping
from typing import Any

import orjson
from ansible.errors import AnsibleFilterError
from pydantic import TypeAdapter, ValidationError

from ..plugin_utils.core.draft import to_json
from ..plugin_utils.core.errors import InputError
from ..plugin_utils.core.evidence import Evidence
from ..plugin_utils.core.plan import decide
from ..plugin_utils.core.policy import read_policy
from ..plugin_utils.core.records import Records
from ..plugin_utils.spool import plain

DOCUMENTATION = r"""
name: decide
short_description: Decide what to do about each host, with no side effects
description:
  - The pure function behind M(gpufleet.repair.plan). It reads no store, host, scheduler or clock.
  - Each step in the plan, and each step held back, carries its reason.
positional: records, policy, now
options:
  _input:
    description:
      - The evidence by host name. C(collection) has C(at) and the C(facts) of M(gpufleet.repair.probe).
        C(node) is the scheduler's view, for a host that has a scheduler.
    type: dict
    required: true
  records:
    description: The C(records) of the previous plan, or C({}) at first.
    type: dict
    required: true
  policy:
    description: The C(gpufleet_*) variables by host name.
    type: dict
    required: true
  now:
    description: The time, in seconds since the epoch.
    type: float
    required: true
"""

EXAMPLES = r"""
- name: Show what automatic mode would do about saved facts
  ansible.builtin.debug:
    msg: "{{ (evidence | gpufleet.repair.decide({}, policy, 1800000000)).steps }}"
  vars:
    evidence:
      node-1:
        collection: {at: 1800000000, facts: "{{ (lookup('file', 'facts.json') | from_json).facts }}"}
    policy:
      node-1: {gpufleet_mode: automatic, gpufleet_consent: {xid_79: [reboot]}}
"""

RETURN = r"""
_value:
  description: The plan, with its C(steps), C(holds), C(events), and the C(records) for the next call.
  type: dict
"""


def decide_filter(
    evidence: Mapping[str, Any], records: Mapping[str, Any], policy: Mapping[str, Any], now: float
) -> Any:
    try:
        seen = TypeAdapter(dict[str, Evidence]).validate_python(plain(evidence))
        known = TypeAdapter(Records).validate_python(plain(records))
        policies = {host: read_policy(plain(policy.get(host, {})), host) for host in seen}
        plan = decide(seen, known, policies, float(now))
    except (InputError, ValidationError) as error:
        raise AnsibleFilterError(str(error)) from None
    known.absorb(plan.records)
    plan.records = known
    return orjson.loads(to_json(plan))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"decide": decide_filter}
