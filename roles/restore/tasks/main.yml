---
- name: Return the host to service
  gpufleet.repair.restore:
