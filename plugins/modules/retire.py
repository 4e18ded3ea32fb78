#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: retire
short_description: Record that a host is out for RMA
description:
  - The login that runs Ansible, or the user who launched the AWX job, must hold the hardware role.
  - The play must have one host. The role C(gpufleet.repair.cordon) then closes its node.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  reason:
    description: Why, for the record and for the vendor.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Record that a host is out for RMA
  gpufleet.repair.retire:
    reason: GPU 3 fails its row remap
"""
