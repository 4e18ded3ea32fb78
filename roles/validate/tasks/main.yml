---
- name: Test the host
  gpufleet.repair.validate:

- name: Start or follow its burn-in
  gpufleet.repair.burn_in:

- name: Choose peers to test its network with
  gpufleet.repair.cross_host:
  run_once: true
  register: __validate_round

- name: Test its network
  ansible.builtin.include_tasks: rounds.yml
  when: __validate_round.ends | default({}) | length > 0

- name: Run a canary job
  gpufleet.repair.canary:
