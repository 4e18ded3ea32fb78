#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: order_burn_in
short_description: Put the play's hosts into a burn-in batch
description:
  - Quarantines each as new hardware, on the authority of the login.
  - A host that is in the batch already is left as it is.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.stage, gpufleet.repair.stage.batch]
"""

EXAMPLES = r"""
- name: Put the play's hosts into a burn-in batch
  gpufleet.repair.order_burn_in:
    batch: rack-12
  run_once: true
"""
