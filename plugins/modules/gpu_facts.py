#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about NVIDIA GPUs, without hanging
description:
  - Asks the NVIDIA driver about each physical GPU, and sets C(ansible_facts.gpu).
  - It returns by its deadline even if the driver hangs. A host with no GPU or no driver is not an error.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.probing, gpufleet.repair.probing.root]
requirements:
  - nvidia-ml-py, on the controller only
options:
  pynvml:
    description: Leave it out. The controller fills it with its own copy of NVIDIA's C(pynvml).
    type: str
"""

EXAMPLES = r"""
- name: Look at the GPUs
  gpufleet.repair.gpu_facts:

- name: Require eight of them
  ansible.builtin.assert:
    that: ansible_facts.gpu.gpus | length == 8
"""

RETURN = r"""
ansible_facts:
  description: The fact C(gpu).
  returned: success
  type: complex
  contains:
    gpu:
      description: What the driver said.
      type: dict
      contains:
        status:
          description: V(ok), V(absent) for no GPU or driver, V(denied), V(hung) or V(failed).
          type: str
        detail:
          description: The status in words, unless it is V(ok).
          type: str
        driver:
          description: The driver's version.
          type: str
          returned: when the driver answered
          sample: 570.148.08
        gpus:
          description:
            - For each GPU, C(pci), C(uuid), C(serial), C(model), C(vbios), C(minor), C(mig), C(utilization),
              C(temperature), C(clock_events), C(pcie_width), C(pcie_max_width), C(nvlinks) (how many are up),
              C(fabric), C(recovery), C(flags), C(counters) (those above zero) and C(processes).
            - A figure that the GPU does not offer is null or empty. C(errors) names each call that failed, and why.
          type: list
          elements: dict
          returned: when the status is V(ok) or V(absent)
"""

from functools import partial
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes import gpu
from ..module_utils.probes.runner import ARGUMENTS, facts_of


def main() -> None:
    module = AnsibleModule({**ARGUMENTS, "pynvml": {"type": "str", "no_log": True}}, supports_check_mode=True)
    root = Path(module.params["root"])
    probe = partial(gpu.collect, root, module.params["pynvml"])
    facts = facts_of("gpu", probe, root, module.params["deadline"], listing="gpus")
    if "gpus" not in facts:
        module.warn(f"The GPUs are unknown: {facts['detail']}")
    module.exit_json(changed=False, ansible_facts={"gpu": facts})


if __name__ == "__main__":
    main()
