---
# Ansible takes a play without hosts for a success, and a sweep of nothing must not look like a healthy fleet.
- name: Check the inventory
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop if there is no host
      ansible.builtin.fail:
        msg: >-
          The inventory has no host in {{ gpufleet_hosts | default('all') }}.
          Name an inventory that lists your GPU hosts with -i.
      when: query('ansible.builtin.inventory_hostnames', gpufleet_hosts | default('all')) | length == 0
