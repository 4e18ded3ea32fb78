---
- name: Find the server
  ansible.builtin.import_tasks: find.yml

- name: Confirm the migration once it has arrived
  ansible.builtin.import_tasks: call.yml
  vars:
    openstack_action:
      confirmResize: null
  when: openstack_status == "VERIFY_RESIZE"

- name: Say how it stands
  ansible.builtin.set_fact:
    provider_done: "{{ settled and moved }}"
    provider_error: "{{ 'Nova left it ' ~ openstack_status ~ ', not migrated' if failed else '' }}"
  vars:
    settled: "{{ openstack_status == 'ACTIVE' and not openstack_busy and provider_handle != '' }}"
    moved: "{{ openstack_hypervisor != provider_handle }}"
    failed: "{{ openstack_status == 'ERROR' or (settled and not moved) }}"
