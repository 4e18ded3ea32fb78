#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: probe
short_description: Gather all of a host's passive health evidence in one run
description:
  - Reads GPUs, the kernel log, RDMA ports, disks, GPU processes and site detectors. It reports facts, and no verdicts.
  - The probes run in child processes, under one deadline. One that hangs or fails costs only its own evidence.
  - It writes only O(waivers), and a temporary file in each of O(checkpoint_dirs). In check mode it writes nothing.
  - The role C(gpufleet.repair.collect) calls it. In your own playbooks use M(gpufleet.repair.gpu_facts)
    and M(gpufleet.repair.rdma_facts).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.probing, gpufleet.repair.probing.root]
options:
  pynvml:
    description: The source of NVIDIA's C(pynvml), compressed with zlib, in base64.
    type: str
    required: true
  cursor:
    description: Where the last run stopped in the kernel log. Without it, this boot's log is read from its start.
    type: dict
  peers:
    description: Addresses to reach over TCP, each C(host) or C(host:port).
    type: list
    elements: str
    default: []
  checkpoint_dirs:
    description: Folders in which to write, sync and read back a small file.
    type: list
    elements: str
    default: []
  daemons:
    description: Holders of a GPU whose connections are not looked at, by name or shell pattern.
    type: list
    elements: str
    default: []
  waivers:
    description: What people have released or silenced on this host. It is left in C(/run/gpufleet) for the pre-flight.
    type: dict
"""

EXAMPLES = r"""
- name: Gather evidence
  gpufleet.repair.probe:
    pynvml: "{{ packed_pynvml }}"
    checkpoint_dirs: [/mnt/checkpoints]
"""

RETURN = r"""
facts:
  description:
    - C(boot_id), C(uptime), C(hostname), and C(probes) by name.
    - Each probe has a C(status) of V(ok), V(absent), V(denied), V(hung) or V(failed), and a C(detail) in words.
  returned: success
  type: dict
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes.runner import ARGUMENTS
from ..module_utils.probes.survey import survey


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **ARGUMENTS,
            "pynvml": {"type": "str", "required": True, "no_log": True},
            "cursor": {"type": "dict"},
            "peers": {"type": "list", "elements": "str", "default": []},
            "checkpoint_dirs": {"type": "list", "elements": "str", "default": []},
            "daemons": {"type": "list", "elements": "str", "default": []},
            "waivers": {"type": "dict"},
        },
        supports_check_mode=True,
    )
    root = Path(module.params["root"])
    try:
        facts = survey(**{**module.params, "root": root}, write=not module.check_mode)
    except OSError as error:
        module.fail_json(msg=f"Cannot probe the Linux host at {root}: {error}")
    module.exit_json(changed=False, facts=facts)


if __name__ == "__main__":
    main()
