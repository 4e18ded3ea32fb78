#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_reset
short_description: Reset GPUs that nothing is using
description:
  - Resets GPUs with C(nvidia-smi --gpu-reset). It refuses, and names them, while other processes hold one.
  - Persistence mode is turned off for the reset, and then on again.
  - Before Ampere, GPUs that NVLink joins can only be reset together. On such a host all GPUs are reset.
  - It is not idempotent, and it asks for no approval. A reset may not cure the GPU, so test it afterwards.
  - In check mode it stops nothing, so it cannot tell whether O(stop_services) would free the GPUs.
author: gpufleet contributors
options:
  uuids:
    description: The GPUs to reset.
    type: list
    elements: str
    required: true
  boot_id:
    description: The boot in which the fault was seen. If the host has rebooted since, nothing is reset.
    type: str
    required: true
  stop_services:
    description: Units of systemd to stop first. Those that were running are started again, whatever happens.
    type: list
    elements: str
    default: []
  deadline:
    description: Seconds until the reset must be done. Restoring services and persistence mode gets time of its own.
    type: float
    default: 300
  root:
    description: The folder that holds the host's C(/proc) and C(/run).
    type: path
    default: /
"""

EXAMPLES = r"""
- name: Reset one GPU
  gpufleet.repair.gpu_reset:
    uuids: [GPU-fe3c9c8f-2b85-5c1f-28aa-ca51b98c67c2]
    boot_id: "{{ faulty_boot_id }}"
    stop_services: [nvidia-dcgm, dcgm-exporter]
"""

RETURN = r"""
uuids:
  description: The GPUs that the reset covers, NVLink peers included.
  returned: always
  type: list
  elements: str
attempted:
  description: The reset was started. If this is false after a failure, the GPUs are as they were.
  returned: always
  type: bool
holders:
  description: The processes that kept the reset from starting.
  returned: always
  type: list
  elements: dict
"""

import signal
import sys
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks.reset import Reset, ResetError


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "uuids": {"type": "list", "elements": "str", "required": True},
            "boot_id": {"type": "str", "required": True},
            "stop_services": {"type": "list", "elements": "str", "default": []},
            "deadline": {"type": "float", "default": 300},
            "root": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    # Services must start again even if the controller goes away.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))

    options = module.params
    reset, problems = Reset(Path(options["root"]), options["deadline"]), []
    try:
        reset.run(options["uuids"], options["boot_id"], options["stop_services"], dry=module.check_mode)
    except (ResetError, OSError) as error:
        problems.append(f"{'The reset failed' if reset.attempted else 'Nothing was reset'}. {error}")
    problems += [f"The host is not as it was: {problem}" for problem in reset.unrestored]
    result = {"uuids": reset.uuids, "attempted": reset.attempted, "holders": reset.holders}
    if problems:
        module.fail_json(msg=" ".join(problems), changed=reset.attempted, **result)
    module.exit_json(changed=True, **result)


if __name__ == "__main__":
    main()
