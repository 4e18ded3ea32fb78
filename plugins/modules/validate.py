#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: validate
short_description: Test a host before it returns to service
description:
  - Runs the tests that fit its faults through M(gpufleet.repair.health_tests), while it is closed to other work.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Test a host before it returns to service
  gpufleet.repair.validate:
"""
