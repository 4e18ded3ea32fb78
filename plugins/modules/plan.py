#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan
short_description: Decide what to do about every host, and store the plan
description:
  - Asks the scheduler, and runs P(gpufleet.repair.decide#filter) on the collected evidence under the store's lock.
  - In check mode it stores nothing.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Decide what to do about every host, and store the plan
  gpufleet.repair.plan:
  run_once: true
"""

RETURN = r"""
due:
  description: The hosts that have a step to carry out.
  returned: success
  type: list
bmc_due:
  description: The hosts whose BMC is due to be read, the most urgent first.
  returned: success
  type: list
lines:
  description: Where each host stands and what comes next, in words.
  returned: success
  type: list
"""
