#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cross_host
short_description: Begin to test validating hosts against healthy peers
description:
  - Plans the first round. A bad peer or path leaves a host unproved, and never fails it.
  - It returns what M(gpufleet.repair.pair_up) does.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Begin to test validating hosts against healthy peers
  gpufleet.repair.cross_host:
  run_once: true
"""
