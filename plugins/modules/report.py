#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: report
short_description: Work out the fleet's scorecard, and write it as HTML, CSV or metrics
description:
  - Reads the store, and contacts no host. It covers the whole store, whichever hosts the play has.
  - Files are written on the controller, each in one step. Check mode writes none.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  since:
    description: Where the period starts. A duration such as V(30d), a date such as V(2026-03-01), or V(all).
    type: str
    default: 7d
  html:
    description: A file for the whole report, as one web page.
    type: str
    default: ""
  csv:
    description: A file for the scorecard of the fleet and of each incident.
    type: str
    default: ""
  metrics:
    description: A file for the present Prometheus metrics.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Publish last week's report
  gpufleet.repair.report:
    html: /var/www/html/fleet.html
  run_once: true
"""

RETURN = r"""
figures:
  description:
    - The C(scorecard), that of the C(previous) period, the C(availability), the present C(capacity),
      and the counts of C(open_requests) and C(open_reviews).
    - It holds no text from a host or a workload, so it is safe to pass on as variables.
  returned: success
  type: dict
lines:
  description: Notices about the fleet, and then the scorecard, in words.
  returned: success
  type: list
"""
