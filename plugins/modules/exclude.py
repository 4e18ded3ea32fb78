#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: exclude
short_description: Take single GPUs out of service, or back in
description:
  - Runs C(gpufleet_device_command) on the controller. If that fails, the whole host is closed instead.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Take single GPUs out of service, or back in
  gpufleet.repair.exclude:
"""
