---
- name: Stop new work from arriving
  gpufleet.repair.cordon:
  run_once: true
