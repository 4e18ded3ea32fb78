---
- name: Read the BMCs
  hosts: "{{ query('gpufleet.repair.due', 'bmc') or '!all' }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Ask for their health
      gpufleet.repair.bmc_health:
        hosts: "{{ __sweep_plan.bmc_due }}"
      run_once: true
