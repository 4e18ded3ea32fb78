---
# One host starts both ends of a pair, so that neither waits long for the other, however few the forks.
- name: Rounds | Start both ends of each pair
  gpufleet.repair.rdma_write:
    state: started
  delegate_to: "{{ item }}"
  loop: "{{ __validate_round.ends[inventory_hostname] | default([]) }}"

- name: Rounds | Wait for their figures
  gpufleet.repair.rdma_write:
    state: finished
  delegate_to: "{{ item }}"
  loop: "{{ __validate_round.ends[inventory_hostname] | default([]) }}"

- name: Rounds | Judge them, and choose the next pairs
  gpufleet.repair.pair_up:
  run_once: true
  register: __validate_round

- name: Rounds | Go on until nothing more can be learnt
  ansible.builtin.include_tasks: rounds.yml
  when: __validate_round.ends | default({}) | length > 0
