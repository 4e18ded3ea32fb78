---
- name: Fabric | Choose the first pairs
  gpufleet.repair.fabric:
  run_once: true
  register: __validate_round

- name: Fabric | Test them
  ansible.builtin.include_tasks: rounds.yml
  when: __validate_round.ends | default({}) | length > 0

- name: Fabric | Show what is bad
  ansible.builtin.debug:
    var: __validate_round.report.lines
  run_once: true
  when: __validate_round.report is defined
