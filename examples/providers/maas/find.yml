---
- name: Look the machine up
  ansible.builtin.import_tasks: call.yml
  vars:
    maas_call: "?hostname={{ maas_hostname | default(inventory_hostname_short) | urlencode }}"

- name: Check that MAAS has one machine of that name
  ansible.builtin.assert:
    that: maas_answer.json | length == 1
    quiet: true

- name: Keep its id and status
  ansible.builtin.set_fact:
    maas_id: "{{ maas_answer.json[0].system_id }}"
    maas_status: "{{ maas_answer.json[0].status_name }}"
