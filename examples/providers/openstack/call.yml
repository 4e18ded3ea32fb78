---
- name: "Call Nova: {{ openstack_action | default(['show']) | first }}"
  ansible.builtin.uri:
    url: "{{ openstack_server_url }}{{ '/action' if openstack_action is defined else '' }}"
    method: "{{ 'POST' if openstack_action is defined else 'GET' }}"
    body: "{{ openstack_action | default(omit) }}"
    body_format: json
    status_code: [200, 202, 204]
    ca_path: "{{ openstack_ca | default(omit) }}"
    follow_redirects: none
    headers:
      X-Auth-Token: "{{ openstack_login.x_subject_token }}"
  vars:
    # Under libvirt, a guest's DMI UUID is its server's id.
    openstack_id: "{{ openstack_server_id | default(provider_call.machine.uuid) | lower | urlencode }}"
    openstack_server_url: "{{ openstack_compute_url | regex_replace('/+$', '') }}/servers/{{ openstack_id }}"
    ansible_become: false
  delegate_to: localhost
  register: openstack_answer
  no_log: true
