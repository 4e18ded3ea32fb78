---
# Fails for each host that must not take a job: ansible-playbook -i INVENTORY gpufleet.repair.preflight -l HOSTS
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Pre-flight
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Check the policy
      gpufleet.repair.prepare:
      run_once: true

    - name: Check the host
      gpufleet.repair.preflight:
      register: __preflight_verdict

    - name: Close the hosts that missed
      ansible.builtin.import_role:
        name: gpufleet.repair.cordon
      run_once: true

    - name: Keep the job off them
      ansible.builtin.assert:
        that: __preflight_verdict.fit
        fail_msg: "{{ __preflight_verdict.msg }}"
        success_msg: "{{ __preflight_verdict.msg }}"
