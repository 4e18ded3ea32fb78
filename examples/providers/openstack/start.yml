---
# Migrate through OpenStack: a cold migration, which works with passed-through GPUs. Nova chooses the hypervisor.
#
#   gpufleet_migrate_tasks: providers/openstack
#   openstack_auth_url: https://keystone.example.org:5000/v3
#   openstack_compute_url: https://nova.example.org:8774/v2.1
#   openstack_credential_id: ...   # An application credential whose role may migrate servers.
#   openstack_credential_secret: "{{ vault_openstack_credential_secret }}"
#
# Optional: openstack_server_id, openstack_ca.
- name: Find the server
  ansible.builtin.import_tasks: find.yml

- name: Migrate it
  ansible.builtin.import_tasks: call.yml
  vars:
    openstack_action:
      migrate: null

- name: Note the hypervisor that it leaves
  ansible.builtin.set_fact:
    provider_handle: "{{ openstack_hypervisor }}"
