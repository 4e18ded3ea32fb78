---
- name: Return the host to service
  gpufleet.repair.restore:

- name: Take excluded GPUs back in
  gpufleet.repair.exclude:
