---
# For fleets whose jobs checkpoint by themselves, where an idle GPU costs more than a restarted job. A person still
# decides on anything that erases data. Copy this to group_vars, and try it first with `gpufleet simulate`.
gpufleet_mode: automatic

gpufleet_consent:
  gpu_off_bus: &restart [interrupt, reset_gpu, reboot, power_cycle, restore]
  gpu_missing: *restart
  gpu_memory_error: *restart
  gpu_remap_pending: *restart
  gpu_ecc_errors: *restart
  gpu_firmware_error: *restart
  gpu_timeout: *restart
  gpu_recovery_needed: *restart
  gpu_pcie_narrow: *restart
  gpu_fabric_down: *restart
  nvlink_error: *restart
  nvlink_down: *restart
  nvswitch_fatal: *restart
  nvml_hang: *restart
  nic_fatal: *restart
  rdma_link_down: *restart
  rdma_link_slow: *restart
  machine_check: *restart
  pcie_fatal: *restart
  hard_lockup: *restart
  disk_read_only: *restart
  unreachable: *restart
  # These need hands. The host is emptied and handed over, and returns by itself once it passes its tests.
  gpu_thermal: &hand_over [interrupt, service, restore]
  gpu_power: *hand_over
  gpu_worn_out: *hand_over

# Work that is still there after this long is stopped, if a healthy host has room to restart it.
gpufleet_wait_for_idle: 30m
gpufleet_max_repairs: 5%
