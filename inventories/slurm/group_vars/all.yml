---
ansible_become: true
ansible_python_interpreter: /usr/bin/python3

gpufleet_mode: observe # Then approve, then automatic: see docs/first-week.md.

# Jobs that declare a checkpoint folder under one of these are moved instead of waited for. See docs/repairs.md.
# gpufleet_checkpoint_dirs: [/mnt/checkpoints]
