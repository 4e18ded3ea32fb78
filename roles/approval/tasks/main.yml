---
- name: Request approval
  gpufleet.repair.request:
  run_once: true
  register: __approval_open

- name: Show the requests
  ansible.builtin.debug:
    var: __approval_open.requests
  run_once: true
  when: __approval_open is not skipped

- name: Wait for a person at the terminal
  gpufleet.repair.await_answers:
    wait: "{{ approval_wait }}"
  run_once: true
