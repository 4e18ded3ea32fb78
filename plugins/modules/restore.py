#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: restore
short_description: Return a validated host to service
description:
  - Looks at the host once more, and removes gpufleet's block and nobody else's.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Return a validated host to service
  gpufleet.repair.restore:
"""
