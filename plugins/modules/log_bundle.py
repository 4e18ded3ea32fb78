#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: log_bundle
short_description: Read a GPU host's logs, to keep them off the host
description:
  - Returns the kernel's ring buffer, the kernel journal of this boot and the one before, and the output of
    C(nvidia-smi -q) and C(nvidia-bug-report.sh) where they are installed.
  - It leaves nothing on the host, and fails only if it can read no kernel log.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.probing.root
options:
  max_bytes:
    description: The most that all files may hold together, before compression. A longer file keeps its head and tail.
    type: int
    default: 33554432
  deadline:
    description: Seconds after which a command is abandoned. What it wrote by then is kept.
    type: float
    default: 120
attributes:
  check_mode:
    description: Can run in check mode. It changes nothing.
    support: full
"""

EXAMPLES = r"""
- name: Read the logs before a reboot
  gpufleet.repair.log_bundle:
    deadline: 60
  become: true
  register: bundle
"""

RETURN = r"""
files:
  description: Each file's name, and its content compressed with gzip and encoded in base64.
  returned: success
  type: dict
  sample: {kernel.log: H4sIAAAAAAAA...}
notes:
  description: What was cut, missing or hung.
  returned: success
  type: list
  elements: str
  sample: ["nvidia-smi.txt: missing: nvidia-smi did not finish in time"]
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.log_bundle import LEAST_BYTES, NoKernelLogError, gather


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "root": {"type": "path", "default": "/"},
            "max_bytes": {"type": "int", "default": 32 << 20},
            "deadline": {"type": "float", "default": 120},
        },
        supports_check_mode=True,
    )
    root, max_bytes, deadline = (module.params[name] for name in ("root", "max_bytes", "deadline"))
    if max_bytes < LEAST_BYTES or not 0 < deadline <= 3600:
        module.fail_json(msg=f"max_bytes must be at least {LEAST_BYTES}, and deadline above 0 and at most 3600.")
    try:
        module.exit_json(changed=False, **gather(Path(root), max_bytes, deadline))
    except NoKernelLogError as error:
        module.fail_json(msg=str(error))


if __name__ == "__main__":
    main()
