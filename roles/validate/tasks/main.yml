---
- name: Test the host
  gpufleet.repair.validate:

- name: Start or follow its burn-in
  gpufleet.repair.burn_in:

- name: Run a canary job
  gpufleet.repair.canary:
