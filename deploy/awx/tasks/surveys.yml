---
- name: Read the surveys
  ansible.builtin.uri:
    url: "{{ __api }}/{{ __kind }}/{{ __awx[__kind][item].id }}/survey_spec/"
  vars:
    __kind: "{{ 'job_templates' if item in __awx.job_templates else 'workflow_job_templates' }}"
  loop: "{{ __surveys | list }}"
  register: __asked

- name: Write the surveys
  ansible.builtin.uri:
    url: "{{ item.url }}"
    method: POST
    body: "{{ __surveys[item.item] }}"
  loop: "{{ __asked.results }}"
  loop_control:
    label: "{{ item.item }}"
  when: item.json != __surveys[item.item]
  changed_when: true
