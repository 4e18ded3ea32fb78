#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: verify_checkpoint
short_description: Read a job's new checkpoint from another host
description:
  - Checks the token and every checksum in C(gpufleet-checkpoint.json). Delegate it to the peer that the plan names.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
options:
  wait:
    description: Seconds to wait for the checkpoint. One that takes longer is left to a later pass.
    type: float
    default: 15
"""

EXAMPLES = r"""
- name: Read a job's new checkpoint from another host
  gpufleet.repair.verify_checkpoint:
  delegate_to: node-2
"""

RETURN = r"""
verified:
  description: Whether every checkpoint was read whole.
  returned: success
  type: bool
"""

import time
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checkpoints import is_whole


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "root": {"type": "path", "required": True},
            "folder": {"type": "str", "required": True},
            "token": {"type": "str", "required": True, "no_log": False},
            "wait": {"type": "float", "required": True},
        }
    )
    folder = Path(module.params["root"], module.params["folder"].lstrip("/"))
    give_up = time.monotonic() + module.params["wait"]
    try:
        while not (verified := is_whole(folder, module.params["token"])) and time.monotonic() < give_up:
            time.sleep(0.2)
    except (OSError, ValueError) as error:
        module.fail_json(msg=str(error))
    module.exit_json(changed=False, verified=verified)


if __name__ == "__main__":
    main()
