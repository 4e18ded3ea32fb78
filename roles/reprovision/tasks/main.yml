---
- name: Save the logs off the host
  gpufleet.repair.save_logs:

- name: Start to reprovision
  gpufleet.repair.reprovision:
  register: __reprovision_start

- name: Ask how it is going
  gpufleet.repair.poll:
    action: reprovision
  register: __reprovision_poll
  when: __reprovision_start is not changed

- name: Run the site's tasks
  ansible.builtin.include_role:
    name: gpufleet.repair.provider
  vars:
    provider_call: "{{ __reprovision_start.site | default(__reprovision_poll.site) }}"
  when: __reprovision_start.site is defined or __reprovision_poll.site is defined
