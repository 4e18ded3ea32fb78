#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: summary
short_description: Say where the play's hosts stand
description:
  - Reads the store, and changes nothing.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Say where the play's hosts stand
  gpufleet.repair.summary:
  run_once: true
"""

RETURN = r"""
due:
  description: The hosts whose next step is a repair, a validation or a return to service.
  returned: success
  type: list
lines:
  description: Where each host stands and what comes next, in words.
  returned: success
  type: list
"""
