---
# ansible-playbook -i INVENTORY gpufleet.repair.retire -e '{"retire_host": "node-1", "retire_reason": "Bad GPU"}'
- name: Check the host's name
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop unless it names one host
      ansible.builtin.fail:
        msg: "The inventory has no host named '{{ retire_host | default('') }}'. Name one host, and not a group."
      when: retire_host | default('') not in groups.all

- name: Retire a host
  hosts: "{{ retire_host if retire_host | default('') in groups.all else '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Record that it is out for RMA
      gpufleet.repair.retire:
        reason: "{{ retire_reason | default('') }}"

    - name: Cordon
      ansible.builtin.import_role:
        name: gpufleet.repair.cordon

    - name: Call off an evacuation that was under way
      gpufleet.repair.evacuate:

    - name: Pack the evidence for the vendor
      gpufleet.repair.rma_bundle:
        folder: "{{ retire_folder | default('') }}"
      register: __retire_packed

    - name: Show the bundle, and the work that is still there
      ansible.builtin.debug:
        msg:
          bundle: "{{ __retire_packed.bundle }}"
          closed: "{{ __retire_packed.closed }}"
          work: "{{ __retire_packed.work }}"
      when: __retire_packed is not skipped
