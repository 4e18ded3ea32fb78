#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: health_tests
short_description: Run active tests of a host's GPUs, network and storage
description:
  - Runs built-in GPU tests that need only the NVIDIA driver, test tools that the host has, and a site's own commands.
  - All GPUs are tested at once, each in a process that is abandoned if it hangs.
    A GPU that another process is using is left alone, and its tests are errors.
  - It reports speeds and does not judge them. The task succeeds whatever the verdicts are.
  - In check mode it runs nothing, as with O(plan_only).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.testing, gpufleet.repair.probing.root]
options:
  plan_only:
    description: Run nothing, and only name what is missing for O(tests).
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Test the GPUs, and run the site's own check
  gpufleet.repair.health_tests:
    tests: [execution, memory, gemm, site_smoke]
    commands:
      site_smoke: [/opt/site/smoke, --quick]
    expected_gpus: 8
  register: health
"""

RETURN = r"""
tests:
  description: At least one result for every test.
  returned: when the tests ran
  type: list
  elements: dict
  contains:
    test: {description: The test's name., type: str}
    device: {description: A GPU's PCI address or an RDMA port or a path. Empty for the whole host., type: str}
    verdict:
      description: V(pass), V(fail) if the hardware did wrong or hung, or V(error) if the test did not run or finish.
      type: str
    detail: {description: One sentence for a person., type: str}
    metrics: {description: Numbers whose names end in their units., type: dict}
busy:
  description: Another run of tests, or a GPU reset, is in progress on the host, so nothing ran.
  returned: success
  type: bool
missing:
  description: For each test that cannot run here, the programs and libraries that it lacks.
  returned: with O(plan_only), and in check mode
  type: dict
"""

from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks import lock
from ..module_utils.checks.arguments import ARGUMENTS
from ..module_utils.checks.run import chosen, missing, mistakes, run_tests


def main() -> None:
    module = AnsibleModule(
        argument_spec={**ARGUMENTS, "plan_only": {"type": "bool", "default": False}},
        supports_check_mode=True,
    )
    options = module.params
    if wrong := mistakes(options["tests"], options):
        module.fail_json(msg=" ".join(wrong))
    tests = chosen(options)
    if options["plan_only"] or module.check_mode:
        module.exit_json(changed=False, busy=False, missing=missing(tests, options))
    try:
        with lock.holding(Path(options["root"]), lock.GPUS) as alone:
            answer = {"tests": run_tests(tests, options)} if alone else {}
    except OSError as error:
        module.fail_json(msg=f"Cannot run tests: {error}. They need root, with ansible_become.")
    module.exit_json(changed=False, busy=not alone, **answer)


if __name__ == "__main__":
    main()
