#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: pair_up
short_description: Judge a round of a cross-host test, and plan the next
description:
  - When nothing more can be learnt, it records each host's results. A host that is located gets an incident.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Judge a round of a cross-host test, and plan the next
  gpufleet.repair.pair_up:
  run_once: true
"""

RETURN = r"""
ends:
  description: For each host of the play, the hosts on which it runs M(gpufleet.repair.rdma_write) in the next round.
  returned: unless nothing is to be tested
  type: dict
report:
  description: The hosts that passed or were left alone, and what is bad.
  returned: when a test that M(gpufleet.repair.fabric) began has ended
  type: dict
"""
