#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: notify
short_description: Tell people about requests, pages and restorations
description:
  - Sends the news in the store's event log to the Apprise URLs in C(gpufleet_notify), once each.
  - What a service does not take stays in the store for the next pass, and gives a warning.
  - It is skipped without C(gpufleet_notify), and in check mode.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Tell people
  gpufleet.repair.notify:
  run_once: true
"""

RETURN = r"""
sent:
  description: The titles of the messages that were sent.
  returned: success
  type: list
problems:
  description: The services that failed, each named by its place in C(gpufleet_notify).
  returned: success
  type: list
"""
