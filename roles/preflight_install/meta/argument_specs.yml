---
argument_specs:
  main:
    short_description: Install the local pre-flight, and a Slurm prolog for it
    description:
      - The program holds the verdicts of the host's policy, so run the role again when the policy changes.
      - It does not edit C(slurm.conf).
    options:
      preflight_install_path:
        description: Where to put the program.
        type: str
        default: /usr/local/sbin/gpufleet-preflight
      preflight_install_python:
        description: The absolute path of the Python that runs it. Empty means the one that Ansible uses on the host.
        type: str
        default: ""
      preflight_install_prolog:
        description: Where to put a Slurm prolog that runs it, in a folder that exists. Empty means nowhere.
        type: str
        default: ""
      preflight_install_execution:
        description: Whether the prolog also runs the execution test on the job's own GPUs.
        type: bool
        default: false
