---
# A day on a small fleet: gpufleet simulate examples/scenario.yml [--policy policies/balanced.yml]
fleet: {hosts: 32, gpus_per_host: 8, pools: 2, hosts_per_switch: 8, demand_gpus: 224}
policy:
  gpufleet_mode: automatic
  gpufleet_consent: {xid_79: [reboot, restore]}
times: {answer: 1h} # A person says yes to each request after an hour.
until: 24h
events:
  - {at: 0m, host: node-1, workload: batch, for: 90m}
  - {at: 5m, host: node-1, xid: 79, fixed_by: reboot}
  - {at: 9m, host: node-2, fault: rdma_link_down, for: 2m} # Too short to quarantine.
  - {at: 6h, host: node-3, workload: checkpointable}
  - {at: 8h, host: node-3, xid: 48, fixed_by: reboot} # Two GPU resets fail first.
