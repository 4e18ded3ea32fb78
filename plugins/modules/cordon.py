#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cordon
short_description: Close quarantined hosts to new work
description:
  - Cordons and taints Kubernetes nodes or drains Slurm nodes, marked as gpufleet's own.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Close quarantined hosts to new work
  gpufleet.repair.cordon:
  run_once: true
"""
