#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_write
short_description: Run one end of a cross-host test
description:
  - Runs C(ib_write_bw) in the background through M(gpufleet.repair.health_tests).
  - It is skipped on a host that has no part in the present round.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  state:
    description: Start it, or wait for its results.
    type: str
    choices: [started, finished]
    required: true
"""

EXAMPLES = r"""
- name: Run one end of a cross-host test
  gpufleet.repair.rdma_write:
    state: started
  delegate_to: node-2
"""
