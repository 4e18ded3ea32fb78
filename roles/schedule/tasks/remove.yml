---
- name: Stop the units
  ansible.builtin.systemd_service:
    name: "{{ schedule_name }}.{{ item }}"
    state: stopped
    enabled: false
  loop: "{{ __schedule_there }}"
  when: schedule_activate | bool

- name: Delete the units
  ansible.builtin.file:
    path: "{{ schedule_unit_dir }}/{{ schedule_name }}.{{ item }}"
    state: absent
  loop: "{{ __schedule_there }}"

- name: Make systemd forget the units
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: schedule_activate | bool
