#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: preflight_program
short_description: Install the local pre-flight on a host
description:
  - Writes one file, which needs only Python 3.9 or later. It holds the verdicts of the host's policy.
  - Where the policy names no GPU count or RDMA ports, the program expects those that the host has now.
author: gpufleet contributors (@gpufleet)
options:
  path:
    description: Where to put the program. Missing folders are made.
    type: path
    required: true
  python:
    description: The absolute path of the Python that runs it. Empty means the one that runs this module.
    type: str
    default: ""
  settings:
    description: Filled in from the policy, and not by the task.
    type: dict
"""

EXAMPLES = r"""
- name: Install the pre-flight
  gpufleet.repair.preflight_program:
    path: /usr/local/sbin/gpufleet-preflight
"""

RETURN = r"""
gpus:
  description: How many GPUs the program expects.
  returned: success
  type: int
rdma_ports:
  description: The RDMA ports that it expects to be up, as a list or a count.
  returned: success
  type: raw
"""

import json
import re
import sys
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils import bundle
from ..module_utils.preflight import passive, program
from ..module_utils.probes import files, pci, rdma


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "path": {"type": "path", "required": True},
            "python": {"type": "str", "default": ""},
            "settings": {"type": "dict"},
        },
        supports_check_mode=True,
    )
    path, python = Path(module.params["path"]), module.params["python"] or sys.executable
    if not re.fullmatch(r"/\S+", python):
        module.fail_json(msg=f"python must be an absolute path without spaces, and is {python!r}.")
    settings = json.loads(json.dumps(module.params["settings"], sort_keys=True))
    try:
        root = Path(settings["root"])
        if settings["gpus"] is None:
            settings["gpus"] = len(passive.gpus_on_bus(pci.collect(root)))
        if settings["rdma_ports"] is None:
            settings["rdma_ports"] = passive.ports_up(rdma.collect(root))
        content = f"#!{python}\n".encode() + bundle.program(program.__name__, settings)
        changed = not path.exists() or path.read_bytes() != content or path.stat().st_mode & 0o777 != 0o755
        if changed and not module.check_mode:
            path.parent.mkdir(parents=True, exist_ok=True)
            files.write(path, content, 0o755)
    except OSError as error:
        module.fail_json(msg=f"Cannot install {path}: {error}.")
    module.exit_json(changed=changed, gpus=settings["gpus"], rdma_ports=settings["rdma_ports"])


if __name__ == "__main__":
    main()
