# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: due
short_description: List the hosts that the plan has work for
description:
  - It follows the plan as the tasks of this run have left it, so it is empty until one has decided, and in check mode.
  - It only saves time. Each plugin that acts checks the plan for itself.
author: gpufleet contributors (@gpufleet)
options:
  _terms:
    description:
      - V(action) is any step but a request, V(approval) a request, and V(repair) a repair or anything after it.
      - V(provider) is a reprovisioning or a migration, and V(bmc) a reading of the BMC.
      - V(report) is every host that has had a step.
    required: true
"""

EXAMPLES = r"""
- name: Repair
  hosts: "{{ query('gpufleet.repair.due', 'repair') or '!all' }}"
"""

RETURN = r"""
_list:
  description: Names of inventory hosts.
  type: list
  elements: str
"""

# ruff: noqa: E402
from typing import Any

from ansible import constants
from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.agenda import BMC, PHASES, REPORT, Agenda


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **_: Any) -> list[str]:
        if len(terms) != 1 or terms[0] not in (phases := [*PHASES, BMC, REPORT]):
            raise AnsibleLookupError(f"Name one of {', '.join(phases)}.")
        return Agenda(constants.DEFAULT_LOCAL_TMP).hosts(str(terms[0]))
