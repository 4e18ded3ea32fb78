---
# The quick half of a sweep, for `gpufleet watch`. Whatever may take long is left to sweep.yml, in runs of its own.
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Collect evidence, decide, and contain
  hosts: >-
    {{ (query('gpufleet.repair.hinted_hosts', watch_socket) or '!all') if watch_socket is defined
       else gpufleet_hosts | default('all') }}
  gather_facts: false
  strategy: linear
  tasks:
    - name: List the hosts that hints may name
      gpufleet.repair.roster:
      run_once: true
      when: watch_socket is undefined

    - name: Collect
      ansible.builtin.import_role:
        name: gpufleet.repair.collect
        rolespec_validate: false

    - name: Decide, and close what is quarantined
      block:
        - name: Decide
          gpufleet.repair.plan:
          run_once: true
          register: __sweep_plan

        - name: Stop new work from arriving
          gpufleet.repair.cordon:
          run_once: true
      always:
        - name: Tell people
          gpufleet.repair.notify:
          run_once: true

- name: Read the BMCs
  ansible.builtin.import_playbook: _bmc.yml
