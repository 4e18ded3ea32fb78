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

    - name: Decide, and tell people whatever comes of it
      block:
        - name: Decide
          gpufleet.repair.plan:
          run_once: true
          register: __sweep_plan
      always:
        - name: Tell people
          gpufleet.repair.notify:
          run_once: true
          when: not __sweep_plan.due | default([]) # Otherwise the cordon comes first.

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

    - name: Publish the fleet's standing
      ansible.builtin.import_tasks: tasks/publish.yml
      when: awx_job_id is defined

# Each role acts only where the plan says so, and what it does moves the plan on for the next.
- name: Repair
  hosts: "{{ groups.due_for_repair | default('!all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Exclude single GPUs, where the site can
      gpufleet.repair.exclude:
      when: gpufleet_device_command is defined

    - name: Cordon, and tell people if that fails
      run_once: true
      block:
        - name: Cordon
          ansible.builtin.import_role:
            name: gpufleet.repair.cordon
      always:
        - name: Tell people
          gpufleet.repair.notify:

    - name: Evacuate
      ansible.builtin.import_role:
        name: gpufleet.repair.evacuate

    - name: Name the tools that validation will lack
      gpufleet.repair.check_tools:

    - name: Ask for approval
      ansible.builtin.import_role:
        name: gpufleet.repair.approval
      run_once: true

    - name: Tell people
      gpufleet.repair.notify:
      run_once: true

    - name: See which hosts can go further
      gpufleet.repair.summary:
      run_once: true
      register: __sweep_contained

    - name: Leave the hosts that only wait
      ansible.builtin.meta: end_host
      when: inventory_hostname not in __sweep_contained.due

    - name: Reset, reboot or power-cycle
      ansible.builtin.import_role:
        name: gpufleet.repair.reboot

    - name: Reprovision
      ansible.builtin.import_role:
        name: gpufleet.repair.reprovision

    - name: Migrate
      ansible.builtin.import_role:
        name: gpufleet.repair.migrate

    - name: Validate
      ansible.builtin.import_role:
        name: gpufleet.repair.validate

    - name: Ask for sign-off, or for the next repair
      ansible.builtin.import_role:
        name: gpufleet.repair.approval
      run_once: true

    - name: Restore
      ansible.builtin.import_role:
        name: gpufleet.repair.restore

- name: Report
  hosts: "{{ groups.due_for_repair | default('!all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Read where the hosts stand
      gpufleet.repair.summary:
      run_once: true
      register: __sweep_summary

    - name: Show where the hosts stand
      ansible.builtin.debug:
        var: __sweep_summary.lines
      run_once: true

    - name: Tell people
      gpufleet.repair.notify:
      run_once: true

    - name: Publish the fleet's standing
      ansible.builtin.import_tasks: tasks/publish.yml
      when: awx_job_id is defined
