#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: canary
short_description: Run one job on a closed host, through its scheduler
description:
  - Runs C(gpufleet_canary_command) on all the host's GPUs, while no other work can land.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Run one job on a closed host, through its scheduler
  gpufleet.repair.canary:
"""
