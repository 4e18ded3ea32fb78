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
options:
  tests:
    description:
      - The built-in tests are V(execution), V(memory), V(bandwidth), V(peer_to_peer), and V(gemm), which needs cuBLAS.
      - The tools are V(dcgm), V(nccl), V(ib_write_bw), V(nvbandwidth), V(gpu_burn) and V(fio).
      - Any other name must be in O(commands).
    type: list
    elements: str
    default: [execution, memory]
  optional:
    description: Those of O(tests) that are left out where the host lacks what they need.
    type: list
    elements: str
    default: []
  runs:
    description: How often the built-in tests run. The worst verdict counts, and the median of each speed.
    type: int
    default: 1
  commands:
    description:
      - A site's own tests, each a name with a list of arguments. No shell is used. Only those in O(tests) run.
      - Exit status 0 passes and 1 fails. Any other status, a signal or a missing program is an error.
    type: dict
    default: {}
  gpus:
    description: The UUIDs of the GPUs to test. Without any, all are tested.
    type: list
    elements: str
    default: []
  expected_gpus:
    description: How many GPUs the host should have. With fewer visible, every GPU test gets an error as well.
    type: int
    default: 0
  deadline:
    description: Seconds for all the tests together. A built-in test is called hung after about 3 minutes at most.
    type: float
    default: 1800
  plan_only:
    description: Run nothing, and only name what is missing for O(tests).
    type: bool
    default: false
  root:
    description: The folder that holds the host's C(/proc), C(/sys) and C(/run), and O(fio.path).
    type: path
    default: /
  memory_passes:
    description: How often V(memory) writes and checks a pattern and its inverse.
    type: int
    default: 1
  gemm_rounds:
    description: How many rounds of eight matrix products V(gemm) times and checks.
    type: int
    default: 50
  cublas:
    description: The path of cuBLAS, where the system's loader does not find it.
    type: path
  dcgm:
    description: Options of C(dcgmi diag).
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: dcgmi}
      level: {description: Level 1 is not offered as it tests no hardware., type: int, default: 2, choices: [2, 3, 4]}
  nccl:
    description: Options of nccl-tests.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: all_reduce_perf}
      size: {description: The message size. The rated figures are for the default., type: str, default: 16G}
      launcher:
        description: For a test across hosts, the arguments of C(mpirun) or C(srun) that start one rank for each GPU.
        type: list
        elements: str
        default: []
  ib_write_bw:
    description: Options of perftest's C(ib_write_bw). One host runs the server while another runs the client.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: ib_write_bw}
      device: {description: The RDMA port such as V(mlx5_0/1). The test needs it., type: str}
      server: {description: The server's address. Without it this host is the server., type: str}
      tcp_port: {description: Where the two ends meet., type: int, default: 18515}
      seconds: {description: How long to write., type: int, default: 10}
      gid_index: {description: The GID to use under RoCE., type: int}
      cuda_device: {description: The number of the GPU whose memory to use instead of the host's., type: int}
  nvbandwidth:
    description: Options of nvbandwidth.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: nvbandwidth}
  gpu_burn:
    description: Options of gpu-burn.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: gpu_burn}
      seconds: {description: How long to burn., type: int, default: 120}
  fio:
    description: Options of fio.
    type: dict
    suboptions:
      program: {description: Its name or path., type: str, default: fio}
      path:
        description: In a folder, a new file is written, verified and removed. A device or file is only ever read.
        type: str
      size: {description: How much to write in a folder., type: str, default: 1G}
      seconds: {description: How long to read a device or file., type: int, default: 30}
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
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks import lock
from ..module_utils.checks.run import missing, mistakes, run_tests


def tool(program: str, **options: dict[str, Any]) -> dict[str, Any]:
    options["program"] = {"type": "str", "default": program}
    return {"type": "dict", "apply_defaults": True, "options": options}


def number(default: int | None = None) -> dict[str, Any]:
    return {"type": "int", "default": default}


def names(*default: str) -> dict[str, Any]:
    return {"type": "list", "elements": "str", "default": list(default)}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "tests": names("execution", "memory"),
            "optional": names(),
            "runs": number(1),
            "commands": {"type": "dict", "default": {}},
            "gpus": names(),
            "expected_gpus": number(0),
            "deadline": {"type": "float", "default": 1800},
            "plan_only": {"type": "bool", "default": False},
            "root": {"type": "path", "default": "/"},
            "memory_passes": number(1),
            "gemm_rounds": number(50),
            "cublas": {"type": "path"},
            "dcgm": tool("dcgmi", level={**number(2), "choices": [2, 3, 4]}),
            "nccl": tool("all_reduce_perf", size={"type": "str", "default": "16G"}, launcher=names()),
            "ib_write_bw": tool(
                "ib_write_bw",
                device={"type": "str"},
                server={"type": "str"},
                tcp_port=number(18515),
                seconds=number(10),
                gid_index=number(),
                cuda_device=number(),
            ),
            "nvbandwidth": tool("nvbandwidth"),
            "gpu_burn": tool("gpu_burn", seconds=number(120)),
            "fio": tool("fio", path={"type": "str"}, size={"type": "str", "default": "1G"}, seconds=number(30)),
        },
        supports_check_mode=True,
    )
    options = module.params
    tests = list(dict.fromkeys(options["tests"]))
    if wrong := mistakes(tests, options):
        module.fail_json(msg=" ".join(wrong))
    tests = [test for test in tests if test not in options["optional"] or not missing([test], options)]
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
