#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: bmc_health
short_description: Read the health and power state of hosts from their BMCs
description:
  - Asks up to 1,000 BMCs over Redfish, 64 at a time, and starts none after 30 seconds. It changes nothing on them.
  - What it reads is evidence like any other, and the next sweep acts on it.
author: gpufleet contributors (@gpufleet)
options:
  hosts:
    description: The hosts to ask about, the most urgent first. M(gpufleet.repair.plan) returns those that are due.
    type: list
    elements: str
    required: true
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Read the BMCs that are due
  gpufleet.repair.bmc_health:
    hosts: "{{ plan.bmc_due }}"
  run_once: true
"""

RETURN = r"""
read:
  description: How many BMCs were asked.
  returned: success
  type: int
unread:
  description: How many of those gave no usable answer.
  returned: success
  type: int
"""
