class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
notes:
  - It takes its policy from the host's C(gpufleet_*) variables, and its memory from the store.
"""

    GATED = r"""
options: {}
notes:
  - It acts only if the plan has this step for the host, and decides again just before it acts.
    Otherwise it is skipped, or returns C(held) with the reason.
  - It takes its policy from the host's C(gpufleet_*) variables, and records what it does in the store.
attributes:
  check_mode:
    description: Can run in check mode, where it is skipped.
    support: full
"""

    RESTART = r"""
options:
  wait:
    description: Seconds to wait for the host. One that takes longer is left to a later pass.
    type: float
    default: 60
"""

    BATCH = r"""
options:
  batch:
    description: The batch's name.
    type: str
    required: true
"""
