---
# One pass: it moves each host as far as it can go, and ends. Passes may be repeated, overlapped or killed.
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Collect evidence, and decide
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Collect
      ansible.builtin.import_role:
        name: gpufleet.repair.collect
        rolespec_validate: false # It has no inputs, and checking that would cost a fork for each host.

    - name: Decide
      gpufleet.repair.plan:
      run_once: true
      register: __sweep_plan

    - name: Show the plan
      ansible.builtin.debug:
        var: __sweep_plan.lines
      run_once: true

    - name: Select the hosts with a step to take
      ansible.builtin.add_host:
        name: "{{ item }}"
        groups: due_for_repair
      loop: "{{ __sweep_plan.due }}"
      changed_when: false

# Each role acts only where the plan says so, and what it does moves the plan on for the next.
- name: Repair
  hosts: "{{ groups.due_for_repair | default('!all') }}"
  gather_facts: false
  strategy: linear
  roles:
    - gpufleet.repair.cordon
    - gpufleet.repair.evacuate
    - gpufleet.repair.approval
    - gpufleet.repair.reboot
    - gpufleet.repair.reprovision
    - gpufleet.repair.migrate
    - gpufleet.repair.validate
  tasks:
    - name: Ask for sign-off, or for the next repair
      ansible.builtin.import_role:
        name: gpufleet.repair.approval

    - name: Restore
      ansible.builtin.import_role:
        name: gpufleet.repair.restore

    - name: Read where the hosts stand
      gpufleet.repair.summary:
      run_once: true
      register: __sweep_summary

    - name: Show where the hosts stand
      ansible.builtin.debug:
        var: __sweep_summary.lines
      run_once: true
