#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: prepare
short_description: Check the policy of every host before a pass
description:
  - Stops the run at an unknown variable, a bad value, a disagreement between hosts or a missing kubeconfig.
  - It hands each host's place in its kernel log to M(gpufleet.repair.collect).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Check the policy of every host before a pass
  gpufleet.repair.prepare:
  run_once: true
"""

RETURN = r"""
store:
  description: Where the store is, without credentials.
  returned: success
  type: str
"""
