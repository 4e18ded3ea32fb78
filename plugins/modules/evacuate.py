#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: evacuate
short_description: Move work off quarantined hosts
description:
  - Tells owners, starts replacement replicas, asks for checkpoints and evicts what loses nothing.
  - It stops other work only with consent or approval for C(interrupt).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Move work off quarantined hosts
  gpufleet.repair.evacuate:
  run_once: true
"""

RETURN = r"""
peers:
  description: For each host, the other hosts that must read its checkpoints.
  returned: always
  type: dict
"""
