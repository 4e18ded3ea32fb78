#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: power_cycle
short_description: Power-cycle a host through its BMC
description:
  - Uses Redfish over verified TLS, once the BMC has shown that it manages this very machine.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.stage.gated, gpufleet.repair.stage.restart]
"""

EXAMPLES = r"""
- name: Power-cycle a host through its BMC
  gpufleet.repair.power_cycle:
"""
