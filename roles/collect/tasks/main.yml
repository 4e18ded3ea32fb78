---
- name: Check the policy
  gpufleet.repair.prepare:
  run_once: true

- name: Probe the host
  gpufleet.repair.collect:
