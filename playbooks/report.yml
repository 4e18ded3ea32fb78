---
# ansible-playbook -i INVENTORY gpufleet.repair.report -e report_since=7d -e report_html=fleet.html
- name: Check the inventory
  ansible.builtin.import_playbook: _check_inventory.yml

- name: Report on the fleet
  hosts: "{{ gpufleet_hosts | default('all') }}"
  gather_facts: false
  strategy: linear
  tasks:
    - name: Work out the scorecard
      gpufleet.repair.report:
        since: "{{ report_since | default(omit, true) }}"
        html: "{{ report_html | default(omit) }}"
        csv: "{{ report_csv | default(omit) }}"
        metrics: "{{ report_metrics | default(omit) }}"
      run_once: true
      register: __report

    - name: Show the scorecard
      ansible.builtin.debug:
        var: __report.lines
      run_once: true

    # A workflow passes these on as extra variables, where a gpufleet_ name would be taken for policy.
    - name: Hand the figures to AWX
      ansible.builtin.set_stats:
        data:
          fleet_report: "{{ __report.figures }}"
        aggregate: false
      run_once: true
