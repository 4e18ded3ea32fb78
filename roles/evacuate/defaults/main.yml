---
evacuate_checkpoint_wait: 15
# It saves four SSH round trips a module. Any inventory variable wins over it.
ansible_pipelining: true # noqa: var-naming[no-role-prefix]
