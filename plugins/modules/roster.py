#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: roster
short_description: List the names by which each host may be known
description:
  - C(gpufleet watch) uses them to tell which host a hint is about. It changes nothing.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: List the hosts
  gpufleet.repair.roster:
  run_once: true
"""

RETURN = r"""
names:
  description: For each host of the play, its C(gpufleet_node_name) and its C(ansible_host).
  returned: success
  type: dict
"""
