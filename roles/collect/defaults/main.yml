---
# It saves four SSH round trips a host. Any inventory variable wins over it.
ansible_pipelining: true # noqa: var-naming[no-role-prefix]
