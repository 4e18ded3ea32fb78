---
# A template holds one credential of each type, so those that go come first.
- name: Take away the credentials that are not listed
  ansible.builtin.uri:
    url: "{{ __api }}/job_templates/{{ item[0].id }}/credentials/"
    method: POST
    body: {id: "{{ item[1].id }}", disassociate: true}
  loop: "{{ __awx.job_templates.values() | list | subelements('summary_fields.credentials') }}"
  loop_control:
    label: "{{ item[0].name }}: {{ item[1].name }}"
  vars: &listed
    __listed_for_it: "{{ awx_store_credentials + ([] if item[0].name in __store_only else awx_fleet_credentials) }}"
  when: item[1].id not in __listed_for_it | map('extract', __credentials)
  changed_when: true

- name: Give the credentials that are listed
  ansible.builtin.uri:
    url: "{{ __api }}/job_templates/{{ item[0].id }}/credentials/"
    method: POST
    body: {id: "{{ __credentials[item[1]] }}"}
  loop: "{{ __awx.job_templates.values() | product(__credentials) | map('list') }}"
  loop_control:
    label: "{{ item[0].name }}: {{ item[1] }}"
  vars: *listed
  when:
    - item[1] in __listed_for_it
    - __credentials[item[1]] not in item[0].summary_fields.credentials | map(attribute='id')
  changed_when: true
