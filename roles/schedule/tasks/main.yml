---
- name: Check the inputs
  ansible.builtin.import_tasks: check.yml

- name: Find the units that are there
  ansible.builtin.stat:
    path: "{{ schedule_unit_dir }}/{{ schedule_name }}.{{ item }}"
  loop: [timer, service]
  register: __schedule_before

- name: Remove the units of the other kind
  ansible.builtin.include_tasks: remove.yml
  vars:
    __schedule_there: "{{ __schedule_before.results | selectattr('stat.exists') | map(attribute='item') }}"
  when: __schedule_there | sort != __schedule_wanted

- name: Write the units
  ansible.builtin.template:
    src: "gpufleet.{{ item }}.j2"
    dest: "{{ schedule_unit_dir }}/{{ schedule_name }}.{{ item }}"
    mode: "0644"
  loop: "{{ __schedule_wanted }}"
  register: __schedule_written

- name: Start the service or the timer
  ansible.builtin.systemd_service:
    name: "{{ schedule_name }}.{{ __schedule_wanted | last }}"
    state: "{{ 'restarted' if __schedule_written is changed else 'started' }}"
    enabled: true
    daemon_reload: "{{ __schedule_written is changed }}"
  when:
    - schedule_activate | bool
    - schedule_kind != 'none'
    - not (ansible_check_mode and __schedule_written is changed) # The unit is not there to ask about.
