#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: migrate
short_description: Start recreating a virtual machine on another machine
description:
  - Allows the site's own C(start.yml). This erases local data.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Start recreating a virtual machine on another machine
  gpufleet.repair.migrate:
"""

RETURN = r"""
site:
  description: The call for the role C(gpufleet.repair.provider).
  returned: success
  type: dict
"""
