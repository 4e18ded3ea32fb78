---
# Makes each of __objects exist at __endpoint, and keeps AWX's copies by name in __awx.
# __among is the filter that finds them, and __references holds the fields that depend on this AWX.
- name: Read the {{ __endpoint }}
  ansible.builtin.uri:
    url: "{{ __api }}/{{ __endpoint }}/?page_size=200&{{ __among | urlencode }}"
  register: __listed

- name: Write the {{ __endpoint }}
  ansible.builtin.uri:
    url: "{{ __api }}/{{ __endpoint }}/{{ __present.id ~ '/' if __present else '' }}"
    method: "{{ 'PATCH' if __present else 'POST' }}"
    body: "{{ __wanted }}"
  vars:
    __name: "{{ item[__key | default('name')] }}"
    __present: "{{ __listed.json.results | selectattr(__key | default('name'), 'eq', __name) | first | default({}) }}"
    __wanted: "{{ item | combine(__references | default({}), awx_changes[__name] | default({})) }}"
  loop: "{{ __objects }}"
  loop_control:
    label: "{{ __name }}"
  when: __present | combine(__wanted) != __present
  changed_when: true
  register: __written

- name: Remember the {{ __endpoint }}
  ansible.builtin.set_fact:
    __awx: "{{ __awx | default({}) | combine({__endpoint: dict(__names | zip(__ours))}) }}"
  vars:
    __all: "{{ __listed.json.results + __written.results | select('changed') | map(attribute='json') | list }}"
    __ours: "{{ __all | selectattr(__key | default('name'), 'in', __objects | map(attribute=__key | default('name'))) }}"
    __names: "{{ __ours | map(attribute=__key | default('name')) }}"
