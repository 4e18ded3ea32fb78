#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reprovision
short_description: Start reinstalling a host
description:
  - Boots it into its installer through the BMC, or allows the site's own C(start.yml). This erases local data.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Start reinstalling a host
  gpufleet.repair.reprovision:
"""

RETURN = r"""
site:
  description: The call for the role C(gpufleet.repair.provider).
  returned: when the site has task files
  type: dict
"""
