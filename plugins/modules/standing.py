#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: standing
short_description: Count where the whole fleet stands
description:
  - It covers every host in the store, also in a job that sees one slice of the inventory.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Count where the whole fleet stands
  gpufleet.repair.standing:
  run_once: true
  register: standing
"""

RETURN = r"""
fleet:
  description: Counts, whether the breaker is open or the fleet paused, and the 50 oldest open requests.
  type: dict
  returned: success
"""
