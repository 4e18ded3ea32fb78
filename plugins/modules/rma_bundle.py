#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rma_bundle
short_description: Pack a retired host's serials, history and logs for its vendor
description:
  - Takes new logs if the host answers, and otherwise packs what the controller has.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  folder:
    description: Where on the controller to write the archive. Empty means beside the host's saved logs.
    type: str
    default: ''
"""

EXAMPLES = r"""
- name: Pack a retired host's serials, history and logs for its vendor
  gpufleet.repair.rma_bundle:
"""

RETURN = r"""
bundle:
  description: The archive's path on the controller.
  returned: success
  type: str
closed:
  description: Whether new work is kept off the host.
  returned: success
  type: bool
work:
  description: What the scheduler still runs there.
  returned: success
  type: list
  elements: str
gap:
  description: Why no new logs could be taken. Empty if they were.
  returned: success
  type: str
"""
