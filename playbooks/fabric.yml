---
# Locates slow RDMA ports, switches and paths: ansible-playbook -i INVENTORY gpufleet.repair.fabric -l HOSTS
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Test the fabric
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Collect
      ansible.builtin.import_role:
        name: gpufleet.repair.collect
        rolespec_validate: false

    - name: See which hosts are idle
      gpufleet.repair.plan:
      run_once: true

    - name: Test them among themselves
      ansible.builtin.import_role:
        name: gpufleet.repair.validate
        tasks_from: fabric
        rolespec_validate: false

    - name: Close the hosts that are bad
      ansible.builtin.import_role:
        name: gpufleet.repair.cordon
      run_once: true
