---
# ansible-playbook -i INVENTORY gpufleet.repair.burn_in -l NEW_HOSTS -e burn_in_batch=rack-12 -e gpufleet_burn_in=3d
# The tests run detached. Any sweep follows them, and this playbook with the same batch prints the report.
- name: Ask for burn-in
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Put the hosts into the batch
      gpufleet.repair.order_burn_in:
        batch: "{{ burn_in_batch | mandatory('Name the batch, with -e burn_in_batch=NAME.') }}"
      run_once: true

- name: Start or follow it
  ansible.builtin.import_playbook: sweep.yml

- name: Report
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Read the results
      gpufleet.repair.acceptance:
        batch: "{{ burn_in_batch }}"
      run_once: true
      register: __burn_in_acceptance

    - name: Show the acceptance report
      ansible.builtin.debug:
        var: __burn_in_acceptance.report.lines
      run_once: true

    - name: Hand the counts to AWX
      ansible.builtin.set_stats:
        data:
          burn_in_verdicts: "{{ __burn_in_acceptance.report.verdicts }}"
        aggregate: false
      run_once: true
