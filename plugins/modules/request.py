#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: request
short_description: Put the open requests to a person
description:
  - Its result is the event that an ansible-runner event handler turns into a prompt.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Put the open requests to a person
  gpufleet.repair.request:
  run_once: true
"""

RETURN = r"""
requests:
  description: Each open request, with its brief and the command that approves it.
  returned: when there are any
  type: list
"""
