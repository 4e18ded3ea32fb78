#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reset_gpu
short_description: Reset a host's faulty GPUs, through the gate
description:
  - Resets GPUs with C(nvidia-smi --gpu-reset), and only in the boot that the gate saw.
  - It refuses, and names them, while other processes hold one of the GPUs.
  - It first stops the units in C(gpufleet_gpu_services) and turns persistence mode off.
    It restores both, whatever happens.
  - Before Ampere, GPUs that NVLink joins can only be reset together. On such a host all GPUs are reset.
    The same goes for Ampere with NVSwitches while Fabric Manager is not running.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Reset a host's faulty GPUs, through the gate
  gpufleet.repair.reset_gpu:
"""

import signal
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks.reset import Reset, ResetError


def main() -> None:
    # The action plugin of the same name supplies the arguments, once the gate has let it through.
    module = AnsibleModule(
        argument_spec={
            "uuids": {"type": "list", "elements": "str", "required": True},
            "boot_id": {"type": "str", "required": True},
            "stop_services": {"type": "list", "elements": "str", "default": []},
            "deadline": {"type": "float", "default": 300},  # Restoring what was stopped gets time of its own.
            "root": {"type": "path", "default": "/"},
        },
        supports_check_mode=True,
    )
    # Services must start again even if the controller goes away.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)

    options = module.params
    reset, problems = Reset(Path(options["root"]), options["deadline"]), []
    try:
        reset.run(options["uuids"], options["boot_id"], options["stop_services"], dry=module.check_mode)
    except (ResetError, OSError) as error:
        problems.append(f"{'The reset failed' if reset.attempted else 'Nothing was reset'}. {error}")
    problems += [f"The host is not as it was: {problem}" for problem in reset.unrestored]
    result = {"uuids": reset.uuids, "attempted": reset.attempted, "holders": reset.holders}
    if problems:
        module.fail_json(msg=" ".join(problems), refused=True, changed=reset.attempted, **result)
    module.exit_json(changed=True, **result)


if __name__ == "__main__":
    main()
