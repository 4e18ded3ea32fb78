---
- name: Ask work to leave
  gpufleet.repair.evacuate:
  run_once: true
  register: __evacuate_moves

- name: Move jobs whose checkpoint another host can read
  ansible.builtin.include_tasks: checkpoints.yml
  when: __evacuate_moves.peers | default({}) | length > 0

- name: Stop GPU processes that may be interrupted
  gpufleet.repair.stop_processes:
