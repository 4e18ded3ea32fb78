#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: poll
short_description: Follow a reprovision or a migration
description:
  - Allows the site's own C(poll.yml), and looks for the host. Only here is a new SSH host key accepted.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
options:
  action:
    description: The repair to follow.
    type: str
    required: true
    choices: [reprovision, migrate]
"""

EXAMPLES = r"""
- name: Follow a reprovision or a migration
  gpufleet.repair.poll:
    action: reprovision
"""

RETURN = r"""
site:
  description: The call for the role C(gpufleet.repair.provider).
  returned: while the site's provider is at work
  type: dict
"""
