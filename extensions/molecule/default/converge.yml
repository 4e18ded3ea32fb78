---
- name: Sweep
  ansible.builtin.import_playbook: gpufleet.repair.sweep
