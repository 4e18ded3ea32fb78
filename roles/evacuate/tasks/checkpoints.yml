---
- name: Checkpoints | Read them from another host
  gpufleet.repair.verify_checkpoint:
    wait: "{{ evacuate_checkpoint_wait }}"
  delegate_to: "{{ item }}"
  loop: "{{ __evacuate_moves.peers[inventory_hostname] | default([]) }}"

- name: Checkpoints | Move the jobs whose checkpoint is whole
  gpufleet.repair.evacuate:
  run_once: true
