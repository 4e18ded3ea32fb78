#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stop_processes
short_description: Stop GPU processes that the scheduler does not know
description:
  - Sends them SIGTERM, with consent or approval for C(interrupt).
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: gpufleet.repair.stage.gated
"""

EXAMPLES = r"""
- name: Stop GPU processes that the scheduler does not know
  gpufleet.repair.stop_processes:
"""

import time
from contextlib import suppress
from pathlib import Path

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.probes.files import start_ticks


def is_running(root: Path, process: str) -> bool:
    """A process is `pid:start time`, so that one which has taken over the pid is left alone."""
    pid, _, started = process.partition(":")
    with suppress(FileNotFoundError, ProcessLookupError):
        return str(start_ticks(f"{root}/proc/{pid}")) == started
    return False


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "root": {"type": "path", "required": True},
            "processes": {"type": "list", "elements": "str", "required": True},
            "wait": {"type": "float", "required": True},
        }
    )
    root = Path(module.params["root"])
    running = [process for process in module.params["processes"] if is_running(root, process)]
    for process in running:
        status, _, complaint = module.run_command(["kill", "-TERM", process.partition(":")[0]])
        if status and is_running(root, process):
            module.fail_json(msg=complaint)
    give_up = time.monotonic() + module.params["wait"]
    while any(is_running(root, process) for process in running) and time.monotonic() < give_up:
        time.sleep(0.2)
    module.exit_json(changed=bool(running))


if __name__ == "__main__":
    main()
