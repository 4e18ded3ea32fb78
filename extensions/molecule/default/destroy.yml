---
- name: Destroy
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Remove the stand-in fleet
      ansible.builtin.file:
        path: "{{ molecule_ephemeral_directory }}/fleet"
        state: absent
