#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: check_host
short_description: Check that a host can be probed, tested and repaired
description:
  - Checks the host's policy, login, privileges, probes, test tools, BMC and providers. It changes nothing.
  - It succeeds whatever it finds, and hands its findings to M(gpufleet.repair.doctor).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage
"""

EXAMPLES = r"""
- name: Check the host
  gpufleet.repair.check_host:
"""

import os
import shutil
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    """The part that runs on the host. The action plugin gives it its arguments."""
    module = AnsibleModule(
        argument_spec={"root": {"type": "path", "required": True}, "reboot_command": {"type": "str", "required": True}},
        supports_check_mode=True,
    )
    module.exit_json(
        changed=False,
        # Repairs and tests keep their locks there.
        privileged=os.access(Path(module.params["root"], "run"), os.W_OK),
        can_reboot=bool(shutil.which(module.params["reboot_command"])),
    )


if __name__ == "__main__":
    main()
