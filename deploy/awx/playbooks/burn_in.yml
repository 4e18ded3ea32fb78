---
- name: Run the collection's playbook
  ansible.builtin.import_playbook: gpufleet.repair.burn_in
