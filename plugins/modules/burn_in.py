#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: burn_in
short_description: Run tests round after round for hours or days, apart from the controller
description:
  - The first call with an id starts the rounds on the host. Every call returns at once and says how far they are.
  - Meanwhile it watches Xids, ECC errors and temperature. It ends at the first result that is not a pass.
  - A run that a reboot or a crash cut short fails, and is never started again. One that was stopped is an error.
  - The host keeps its last 8 runs in C(/var/lib/gpufleet/burn-in).
  - In a playbook this is the stage that asks the plan, and sets these options from the policy.
author: gpufleet contributors (@gpufleet)
extends_documentation_fragment: [gpufleet.repair.testing, gpufleet.repair.probing.root]
options:
  run:
    description: The run's id, of up to 100 letters, digits and C(_.:@+-). The stage sets it.
    type: str
    required: true
  state:
    description: Whether the run should go on.
    type: str
    choices: [started, stopped]
    default: started
  duration:
    description: Seconds after which no new round starts, up to 90 days. At least one round runs.
    type: float
    default: 14400
  harmless_xids:
    description: The Xids that do not fail the run.
    type: list
    elements: int
    default: []
"""

EXAMPLES = r"""
- name: Start the burn-in that the plan calls for, or see how it is going
  gpufleet.repair.burn_in:
"""

RETURN = r"""
running:
  description: Whether the run is going on.
  returned: success
  type: bool
elapsed:
  description: Seconds that it has run, as of its last round or its last look at the GPUs.
  returned: success
  type: float
rounds:
  description: Rounds that it has finished.
  returned: success
  type: int
tests:
  description:
    - As from M(gpufleet.repair.health_tests), with the worst verdict of all rounds and the median of each speed.
    - The test V(watch) has each GPU's peak temperature and new ECC errors. It fails on a harmful Xid or on an
      uncorrected ECC error.
    - The test V(burn_in) is there only if the run was stopped or cut short, and says how.
  returned: once it has ended
  type: list
  elements: dict
"""

import re
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.checks import lock
from ..module_utils.checks.arguments import ARGUMENTS
from ..module_utils.checks.burn_in import control
from ..module_utils.checks.outcome import NotRunError
from ..module_utils.checks.run import chosen, mistakes

LONGEST = 90 * 86400


def reconcile(options: dict[str, Any], root: Path, check_mode: bool) -> dict[str, Any]:
    record = control.record_of(root, options["run"])
    if not check_mode:
        control.notice_end(record, root)
    started = options["state"] == "started"
    changed = not record.has("request" if started else "ending")
    if changed and not check_mode:
        if not started:
            control.stop(record, root)
        elif tests := chosen(options):
            control.start(record, root, {**options, "tests": tests})
        else:
            raise NotRunError("None of the burn-in's tests can run on this host.")
    return {"changed": changed, **record.report()}


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            **ARGUMENTS,
            "run": {"type": "str", "required": True},
            "state": {"type": "str", "choices": ["started", "stopped"], "default": "started"},
            "duration": {"type": "float", "default": 14400},
            "harmless_xids": {"type": "list", "elements": "int", "default": []},
        },
        supports_check_mode=True,
    )
    root = Path(module.params["root"]).absolute()
    options = {**module.params, "root": str(root)}
    wrong = mistakes(options["tests"], options)
    if not re.fullmatch(r"\w[\w.:@+-]{0,99}", options["run"], re.ASCII):
        wrong.append("run must be up to 100 letters, digits and _.:@+-, and start with a letter or digit.")
    if not 0 <= options["duration"] <= LONGEST:
        wrong.append("duration must be from 0 seconds to 90 days.")
    if wrong:
        module.fail_json(msg=" ".join(wrong))
    try:
        with lock.holding(root, "burn-in", 2 * control.PATIENCE_SECONDS) as alone:
            if not alone:
                raise NotRunError("Another call about this host's burn-in has not ended.")
            answer = reconcile(options, root, module.check_mode)
    except NotRunError as error:
        module.fail_json(msg=str(error))
    except (OSError, ValueError) as error:
        module.fail_json(msg=f"Cannot keep the burn-in's record: {error}. It needs root, and a writable /var/lib.")
    module.exit_json(**answer)


if __name__ == "__main__":
    main()
