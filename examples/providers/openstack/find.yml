---
- name: Log in to Keystone
  ansible.builtin.uri:
    url: "{{ openstack_auth_url | regex_replace('/+$', '') }}/auth/tokens"
    method: POST
    body:
      auth:
        identity:
          methods: [application_credential]
          application_credential:
            id: "{{ openstack_credential_id }}"
            secret: "{{ openstack_credential_secret }}"
    body_format: json
    status_code: 201
    ca_path: "{{ openstack_ca | default(omit) }}"
    follow_redirects: none
  vars:
    ansible_become: false
  delegate_to: localhost
  register: openstack_login
  no_log: true

- name: Look the server up
  ansible.builtin.import_tasks: call.yml

# An administrator's view of a server includes its user data, so the rest is not kept.
- name: Keep its status and hypervisor
  ansible.builtin.set_fact:
    openstack_status: "{{ openstack_answer.json.server.status }}"
    openstack_busy: "{{ openstack_answer.json.server['OS-EXT-STS:task_state'] is not none }}"
    openstack_hypervisor: "{{ openstack_answer.json.server.hostId }}"
