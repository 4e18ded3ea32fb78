---
# Checks that everything a repair needs is in place. It changes nothing, and fails if something is wrong.
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Check the hosts and the controller
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Check the host
      gpufleet.repair.check_host:
      ignore_errors: true # noqa: ignore-errors (the next task reports a host that left no findings)

    - name: Check the rest, and gather the findings
      gpufleet.repair.doctor:
      run_once: true
      register: __doctor

    - name: Show the findings
      ansible.builtin.debug:
        var: __doctor.lines
      run_once: true

    - name: Fail on a problem
      ansible.builtin.assert:
        that: __doctor.ready
        fail_msg: A finding above is a problem.
        quiet: true
      run_once: true
