---
# ansible-playbook -i INVENTORY gpufleet.repair.order -e '{"order_name": "pause", "order_reason": "Switch upgrade"}'
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Give an order
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Record the order
      gpufleet.repair.order:
        name: "{{ order_name | mandatory('Name the order, such as -e order_name=pause.') }}"
        host: "{{ order_host | default('') }}"
        reason: "{{ order_reason | default('') }}"
        dependency: "{{ order_dependency | default('') }}"
        fault: "{{ order_fault | default('') }}"
        duration: "{{ order_duration | default('') }}"
      run_once: true
      register: __order_given

    - name: Show the order
      ansible.builtin.debug:
        var: __order_given.msg
      run_once: true
