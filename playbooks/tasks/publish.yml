---
# AWX keeps the artifact of the slice that ends last, so each slice speaks for the whole fleet.
- name: Count where the whole fleet stands
  gpufleet.repair.standing:
  run_once: true
  register: __publish_standing

# A workflow passes this on as an extra variable, where a gpufleet_ name would be taken for policy.
- name: Hand the counts to AWX
  ansible.builtin.set_stats:
    data:
      fleet_standing: "{{ __publish_standing.fleet }}"
    aggregate: false
  run_once: true
