---
# One pass: it moves each host as far as it can go, and ends. Passes may be repeated, overlapped or killed.
# Each role acts only where the plan says so, and what it does moves the plan on for the next.
# The plugins check their own inputs, and checking a role's as well would cost a fork for each host.
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Collect evidence, and decide
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Collect
      ansible.builtin.import_role: {name: gpufleet.repair.collect, rolespec_validate: false}

    - name: Decide, and tell people whatever comes of it
      run_once: true
      block:
        - name: Decide
          gpufleet.repair.plan:
          register: __sweep_plan
      always:
        - name: Tell people
          gpufleet.repair.notify:
          when: not query('gpufleet.repair.due', 'action') # Otherwise the cordon comes first.

    - name: Show the plan
      ansible.builtin.debug:
        var: __sweep_plan.lines
      run_once: true

    - name: Publish the fleet's standing
      ansible.builtin.include_tasks: tasks/publish.yml
      run_once: true
      when: tower_job_id is defined

- name: Contain
  hosts: "{{ query('gpufleet.repair.due', 'action') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Close, and tell people even if that fails
      block:
        - name: Exclude single GPUs, where the site can
          gpufleet.repair.exclude:
          when: gpufleet_device_command is defined

        - name: Cordon
          ansible.builtin.import_role: {name: gpufleet.repair.cordon, rolespec_validate: false}
      always:
        - name: Tell people
          gpufleet.repair.notify:
          run_once: true

    - name: Evacuate
      ansible.builtin.import_role: {name: gpufleet.repair.evacuate, rolespec_validate: false}

    - name: Name the tools that validation will lack
      gpufleet.repair.check_tools:

- name: Ask
  hosts: "{{ query('gpufleet.repair.due', 'approval') or '!all' }}"
  gather_facts: false
  strategy: linear
  run_once: true
  tasks:
    - name: Tell people
      gpufleet.repair.notify:

    - name: Ask for approval
      ansible.builtin.import_role: {name: gpufleet.repair.approval, rolespec_validate: false}

- name: Read the BMCs
  ansible.builtin.import_playbook: _bmc.yml

- name: Repair
  hosts: "{{ query('gpufleet.repair.due', 'repair') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Say which hosts go further
      gpufleet.repair.summary:
      run_once: true

    - name: Repair, and tell people even if that fails
      block:
        - name: Reset, reboot or power-cycle
          ansible.builtin.import_role: {name: gpufleet.repair.reboot, rolespec_validate: false}

        - name: Reprovision or migrate
          ansible.builtin.include_tasks: tasks/providers.yml
          when: inventory_hostname in query('gpufleet.repair.due', 'provider')

        - name: Validate
          ansible.builtin.import_role: {name: gpufleet.repair.validate, rolespec_validate: false}

        - name: Ask for sign-off, or for the next repair
          ansible.builtin.import_role: {name: gpufleet.repair.approval, rolespec_validate: false}

        - name: Restore
          ansible.builtin.import_role: {name: gpufleet.repair.restore, rolespec_validate: false}
      always:
        - name: Tell people
          gpufleet.repair.notify:
          run_once: true

- name: Report
  hosts: "{{ query('gpufleet.repair.due', 'report') or '!all' }}"
  gather_facts: false
  strategy: linear
  run_once: true
  tasks:
    - name: Read where the hosts stand
      gpufleet.repair.summary:
      register: __sweep_summary

    - name: Show where the hosts stand
      ansible.builtin.debug:
        var: __sweep_summary.lines

    - name: Tell people
      gpufleet.repair.notify:

    - name: Publish the fleet's standing
      ansible.builtin.include_tasks: tasks/publish.yml
      when: tower_job_id is defined
