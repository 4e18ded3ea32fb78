#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: fabric
short_description: Begin to test the idle hosts among themselves
description:
  - Plans the first round. Hosts that are busy, faulty or out of service are left alone.
  - It returns what M(gpufleet.repair.pair_up) does.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Begin to test the idle hosts among themselves
  gpufleet.repair.fabric:
  run_once: true
"""
