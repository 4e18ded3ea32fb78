---
# ansible-playbook -i INVENTORY gpufleet.repair.approve -e approval_host=node-1 -e approval_action=reboot
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Answer a request
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Record the answer
      gpufleet.repair.answer:
        host: "{{ approval_host | mandatory('Name the host that asks, with -e approval_host=HOST.') }}"
        action: "{{ approval_action | default('') | lower }}"
        answer: "{{ approval_answer | default('approve') | lower }}"
        note: "{{ approval_note | default('') }}"
        force: "{{ approval_force | default(false) }}"
      run_once: true
      register: __approve_answer

    - name: Show the answer
      ansible.builtin.debug:
        var: __approve_answer.msg
      run_once: true
