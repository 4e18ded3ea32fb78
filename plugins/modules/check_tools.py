#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: check_tools
short_description: Name the tools that a host's validation will lack
description:
  - Runs no test. What is missing is paged, and goes into the request for the repair.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Name the tools that a host's validation will lack
  gpufleet.repair.check_tools:
"""
