#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: collect
short_description: Gather a host's evidence for the plan
description:
  - Runs M(gpufleet.repair.probe) once, and keeps the facts on the controller for M(gpufleet.repair.plan).
  - A host that does not answer is evidence too, so the task does not fail.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Gather a host's evidence for the plan
  gpufleet.repair.collect:
"""

RETURN = r"""
answered:
  description: Whether the host gave facts.
  returned: success
  type: bool
"""
