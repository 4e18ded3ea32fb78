#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: reboot
short_description: Reboot a host once, through the gate
description:
  - Needs consent or approval, a free repair slot, saved logs, and a closed and idle node.
  - A host reboots only out of the boot that the gate saw, so a repeat never reboots it twice.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.stage.gated, gpufleet.repair.stage.restart]
"""

EXAMPLES = r"""
- name: Reboot a host once, through the gate
  gpufleet.repair.reboot:
"""

import subprocess
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes.host import identity


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "root": {"type": "path", "required": True},
            "boot_id": {"type": "str", "required": True},
            "attempt": {"type": "int", "required": True},
            "command": {"type": "list", "elements": "str", "required": True},
        }
    )
    root, boot_id, command = (module.params[name] for name in ("root", "boot_id", "command"))
    # Each attempt runs the command once. A later one may find the same boot, if the first had no effect.
    sent = Path(root, "run", f"gpufleet-reboot-{boot_id}-{module.params['attempt']}")
    try:
        sent.touch(exist_ok=False)
    except FileExistsError:
        module.exit_json(changed=False)
    except OSError as error:
        module.fail_json(msg=f"{error}. A reboot needs root, with ansible_become.", refused=True)
    if identity(Path(root))["boot_id"] != boot_id:
        module.exit_json(changed=False)
    try:
        # In a session of its own, so that it does not die with the SSH connection.
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, start_new_session=True)
    except subprocess.CalledProcessError as error:
        # A command that a signal ended may have been ended by its own reboot.
        if error.returncode > 0:
            sent.unlink()
            module.fail_json(msg=f"{command[0]} refused: {error.stderr.decode(errors='replace')}", refused=True)
    except OSError as error:
        sent.unlink()
        module.fail_json(msg=f"Cannot run gpufleet_reboot_command: {error}", refused=True)
    module.exit_json(changed=True)


if __name__ == "__main__":
    main()
