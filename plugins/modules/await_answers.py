#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: await_answers
short_description: Wait while a person answers at a terminal
description:
  - Waits only under C(gpufleet sweep) on a terminal. Otherwise a later pass takes up the answer.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
options:
  wait:
    description: The most seconds to wait.
    type: float
    default: 600
"""

EXAMPLES = r"""
- name: Wait while a person answers at a terminal
  gpufleet.repair.await_answers:
  run_once: true
"""
