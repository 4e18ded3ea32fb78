#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: service
short_description: Hand an empty host to a person for work on its hardware
description:
  - The host then waits for C(gpufleet serviced).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Hand an empty host to a person for work on its hardware
  gpufleet.repair.service:
"""
