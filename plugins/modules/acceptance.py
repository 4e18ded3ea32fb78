#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: acceptance
short_description: Report how a burn-in batch did
description:
  - Reads the store, and changes nothing.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.stage, gpufleet.repair.stage.batch]
"""

EXAMPLES = r"""
- name: Report how a burn-in batch did
  gpufleet.repair.acceptance:
    batch: rack-12
  run_once: true
"""

RETURN = r"""
report:
  description: Each host's verdict, attempts and results, and the batch's speeds.
  returned: success
  type: dict
"""
