---
- name: Find the project, the inventory and the credentials
  ansible.builtin.uri:
    url: "{{ __api }}/{{ item[0] }}/?{{ {'name': item[1], 'organization__name': awx_organization} | urlencode }}"
  loop: "{{ [['projects', awx_project], ['inventories', awx_inventory]] + ['credentials'] | product(__credential_names) | map('list') | list }}"
  vars:
    __credential_names: "{{ (awx_store_credentials + awx_fleet_credentials) | unique }}"
  register: __found

- name: Stop until each name means one thing
  ansible.builtin.assert:
    that: __unclear == []
    fail_msg: >-
      In the organization {{ awx_organization }}, AWX has none, or more than one, of these:
      {{ __unclear | map('join', ': ') | join('; ') }}.
      The gpufleet credential types are in place. Create what is missing, and run this again.
    quiet: true
  vars:
    __unclear: "{{ __found.results | rejectattr('json.count', 'eq', 1) | map(attribute='item') }}"

- name: Remember them
  ansible.builtin.set_fact:
    __project: "{{ __each[0] }}"
    __inventory: "{{ __each[1] }}"
    __credentials: "{{ __each[2:] | items2dict(key_name='name', value_name='id') }}"
  vars:
    __each: "{{ __found.results | map(attribute='json.results.0') }}"
