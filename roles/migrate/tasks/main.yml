---
- name: Save the logs off the host
  gpufleet.repair.save_logs:

- name: Start to migrate
  gpufleet.repair.migrate:
  register: __migrate_start

- name: Ask how it is going
  gpufleet.repair.poll:
    action: migrate
  register: __migrate_poll
  when: __migrate_start is not changed

- name: Run the site's tasks
  ansible.builtin.include_role:
    name: gpufleet.repair.provider
  vars:
    provider_call: "{{ __migrate_start.site | default(__migrate_poll.site) }}"
  when: __migrate_start.site is defined or __migrate_poll.site is defined
