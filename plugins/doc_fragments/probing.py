class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  deadline:
    description: Seconds after which a probe is abandoned and reported as V(hung).
    type: float
    default: 20
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
notes:
  - The host needs Linux and Python 3.9 or later. Nothing is installed on it.
"""

    ROOT = r"""
options:
  root:
    description: Where the host's C(/proc), C(/sys), C(/dev) and other paths are, if the module runs in a container.
    type: path
    default: /
"""
