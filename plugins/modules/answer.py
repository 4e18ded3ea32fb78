#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: answer
short_description: Approve or deny a request
description:
  - The approver is the login that runs Ansible, or the user who launched the AWX job.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  host:
    description: The host that asks.
    type: str
    required: true
  action:
    description: The action to answer for. Needed only when the host asks for several.
    type: str
    default: ''
  answer:
    description: The answer.
    type: str
    required: true
    choices: [approve, deny]
  note:
    description: A note for the record.
    type: str
    default: ''
  force:
    description: Accept that an C(interrupt) overrides disruption budgets.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Approve or deny a request
  gpufleet.repair.answer:
    host: node-1
    answer: approve
  run_once: true
"""
