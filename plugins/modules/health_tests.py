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
  give_way:
    description:
      - For a host that is open to jobs. O(tests) must be V([execution]), which runs once on all GPUs.
      - It ends as soon as another process opens a GPU, and does not start unless the compute mode is Default.
        Either gives an error, and never a failure.
    type: bool
    default: false
  daemons:
    description: The processes that O(give_way) does not give way to, by name or shell pattern.
    type: list
    elements: str
    default: []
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

from ..module_utils.checks import give_way, lock
from ..module_utils.checks.arguments import ARGUMENTS, names
from ..module_utils.checks.run import chosen, missing, mistakes, run_tests


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **ARGUMENTS,
            "plan_only": {"type": "bool", "default": False},
            "give_way": {"type": "bool", "default": False},
            "daemons": names(),
        },
        supports_check_mode=True,
    )
    options = module.params
    if wrong := mistakes(options["tests"], options):
        module.fail_json(msg=" ".join(wrong))
    if options["give_way"] and options["tests"] != [give_way.TEST]:
        module.fail_json(msg=f"With give_way, tests must be [{give_way.TEST}]. The others take too much of a GPU.")
    tests = chosen(options)
    if options["plan_only"] or module.check_mode:
        module.exit_json(changed=False, busy=False, missing=missing(tests, options))
    try:
        with lock.holding(Path(options["root"]), lock.GPUS) as alone:
            if not alone:
                module.exit_json(changed=False, busy=True)
            results = give_way.run_while_idle(options) if options["give_way"] else run_tests(tests, options)
    except OSError as error:
        module.fail_json(msg=f"Cannot run tests: {error}. They need root, with ansible_become.")
    module.exit_json(changed=False, busy=False, tests=results)


if __name__ == "__main__":
    main()
