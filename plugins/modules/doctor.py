#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: doctor
short_description: Check that everything a repair needs is in place
description:
  - Checks the store, the log folder, the notification URLs and each scheduler. It changes nothing, and sends nothing.
  - It adds what M(gpufleet.repair.check_host) found earlier in the run, and groups equal findings.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Check the rest, and gather the findings
  gpufleet.repair.doctor:
  run_once: true
"""

RETURN = r"""
ready:
  description: No finding is a problem.
  returned: success
  type: bool
findings:
  description: Each has a C(check), a C(level) of V(ok), V(warning) or V(problem), a C(summary), a C(fix) and C(hosts).
  returned: success
  type: list
  elements: dict
lines:
  description: The findings in words.
  returned: success
  type: list
"""
