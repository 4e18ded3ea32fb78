---
- name: Check the interval
  ansible.builtin.assert:
    that: schedule_interval | string is match('([1-9][0-9]*[dhms])+\Z')
    fail_msg: schedule_interval must be a duration such as 90s, 5m or 1h30m.
    quiet: true

- name: Check the names
  ansible.builtin.assert:
    that: "[schedule_name, schedule_user] | map('string') | reject('match', '[\\w.@-]+\\Z') | length == 0"
    fail_msg: schedule_name and schedule_user may hold only letters, digits, dots, dashes and underscores.
    quiet: true

- name: Check the paths
  ansible.builtin.assert:
    that: __schedule_paths | reject('match', '/.*\Z') | length == 0
    fail_msg: schedule_command, schedule_inventory, schedule_directory and schedule_environment_file must be full paths.
    quiet: true
