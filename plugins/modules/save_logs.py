#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: save_logs
short_description: Save a host's logs on the controller before its repair
description:
  - Keeps what M(gpufleet.repair.log_bundle) reads, and the host's facts, under C(gpufleet_log_dir).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Save a host's logs on the controller before its repair
  gpufleet.repair.save_logs:
"""
