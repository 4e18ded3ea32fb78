#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: provider_report
short_description: Record what a site's task file said
description:
  - The role C(gpufleet.repair.provider) calls it.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
options:
  call:
    description: The C(site) that the gate returned.
    type: dict
    required: true
  handle:
    description: What later polls need.
    type: str
    default: ''
  done:
    description: Whether the provider has finished.
    type: bool
    default: false
  error:
    description: Why it failed.
    type: str
    default: ''
  failure:
    description: Which of the site's tasks failed. That ends a start, and a poll is tried again.
    type: str
    default: ''
"""

EXAMPLES = r"""
- name: Record what a site's task file said
  gpufleet.repair.provider_report:
    call: "{{ provider_call }}"
    done: true
"""
