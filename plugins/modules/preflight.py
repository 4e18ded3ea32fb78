#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight
short_description: Check a host before a job gets it
description:
  - Probes the host, and runs the suite C(preflight) if no work is on it. A miss opens an incident.
  - In check mode it only probes.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Check a host before a job gets it
  gpufleet.repair.preflight:
"""

RETURN = r"""
fit:
  description: Whether the host may take the job. RV(msg) says why not.
  returned: success
  type: bool
msg:
  description: The verdict in words.
  returned: success
  type: str
"""
