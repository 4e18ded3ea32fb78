---
- name: Create
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Build the stand-in fleet
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", fleet.py, "{{ molecule_ephemeral_directory }}/fleet"]
        creates: "{{ molecule_ephemeral_directory }}/fleet"
