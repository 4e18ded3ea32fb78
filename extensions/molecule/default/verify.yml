---
- name: Verify
  hosts: all
  gather_facts: false
  tasks:
    - name: Read where the hosts stand
      gpufleet.repair.summary:
      run_once: true
      register: summary

    - name: Check that only the faulty host rebooted, and that both are in service
      ansible.builtin.assert:
        that:
          - summary.states[inventory_hostname] == "eligible"
          - hardware.boots == (1 if inventory_hostname == "faulty" else 0)
      vars:
        hardware: "{{ lookup('ansible.builtin.file', gpufleet_host_root | dirname ~ '/state.json') | from_json }}"
