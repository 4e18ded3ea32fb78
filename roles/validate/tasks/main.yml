---
- name: Test the host
  gpufleet.repair.validate:
