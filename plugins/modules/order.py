#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: order
short_description: Give an order about the fleet or one host
description:
  - It changes only the store, and the next sweep acts on it.
  - The login that runs Ansible, or the user who launched the AWX job, must hold the role that the order needs.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  name:
    description:
      - V(pause), V(resume) and V(reset_breaker) are about the whole fleet.
      - V(dismiss) rules out the O(dependency) that a shared incident blames.
      - V(quarantine), V(release), V(false_positive), V(serviced), V(forget), V(silence), V(emergency)
        and V(close_review) are about O(host).
    type: str
    required: true
  host:
    description: The host that the order is about.
    type: str
    default: ''
  reason:
    description: Why, for the record. Only V(resume) needs none. For V(emergency), the loss that you accept.
    type: str
    default: ''
  dependency:
    description: For V(dismiss), such as V(switch:leaf-3).
    type: str
    default: ''
  fault:
    description: For V(silence), a fault class or C(xid_N).
    type: str
    default: ''
  duration:
    description: For V(silence), such as V(3d). V(0) ends a silence.
    type: str
    default: ''
"""

EXAMPLES = r"""
- name: Start no repair during the switch upgrade
  gpufleet.repair.order:
    name: pause
    reason: Switch upgrade in hall 2
  run_once: true
"""
