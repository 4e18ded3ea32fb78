#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: rdma_facts
short_description: Gather facts about InfiniBand and RoCE ports
description:
  - Reads the state, rate and error counters of each RDMA port from sysfs, and sets C(ansible_facts.rdma).
  - It needs no tools and no root. A host with no RDMA adapter is not an error.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.probing, gpufleet.repair.probing.root]
"""

EXAMPLES = r"""
- name: Look at the RDMA ports
  gpufleet.repair.rdma_facts:

- name: List those that are not up
  ansible.builtin.debug:
    msg: "{{ ansible_facts.rdma.ports | rejectattr('state', 'eq', 'ACTIVE') | map(attribute='name') }}"
"""

RETURN = r"""
ansible_facts:
  description: The fact C(rdma).
  returned: success
  type: complex
  contains:
    rdma:
      description: What sysfs showed.
      type: dict
      contains:
        status:
          description: V(ok), V(absent) for no adapter, V(denied), V(hung) or V(failed).
          type: str
        detail:
          description: The status in words, unless it is V(ok).
          type: str
        ports:
          description:
            - For each port, C(name) such as V(mlx5_0/1), C(layer), C(state), C(physical), C(rate) in Gb/s,
              C(virtual) (an SR-IOV function), C(guid), C(firmware) and C(subnet).
            - C(counters) holds the error counters above zero, and null for one that cannot be read.
          type: list
          elements: dict
          returned: when the status is V(ok) or V(absent)
        bridges:
          description: The ports through which an HGX B200 or B300 manages its NVSwitches. They are not in C(ports).
          type: list
          elements: str
          returned: to root, on a host that has them
"""

from functools import partial
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes import rdma
from ..module_utils.probes.runner import ARGUMENTS, facts_of


def main() -> None:
    module = AnsibleModule(ARGUMENTS, supports_check_mode=True)
    root = Path(module.params["root"])
    facts = facts_of("rdma", partial(rdma.collect, root), root, module.params["deadline"], listing="ports")
    if "ports" not in facts:
        module.warn(f"The RDMA ports are unknown: {facts['detail']}")
    module.exit_json(changed=False, ansible_facts={"rdma": facts})


if __name__ == "__main__":
    main()
