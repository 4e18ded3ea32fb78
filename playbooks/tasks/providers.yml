---
- name: Reprovision
  ansible.builtin.import_role: {name: gpufleet.repair.reprovision, rolespec_validate: false}

- name: Migrate
  ansible.builtin.import_role: {name: gpufleet.repair.migrate, rolespec_validate: false}
