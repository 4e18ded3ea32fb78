---
# Well-understood GPU faults on an idle host are repaired unattended. A person decides on anything that loses work,
# erases data or needs hands. Copy this to group_vars, and try it first with `gpufleet simulate`.
gpufleet_mode: automatic

# A fault class that is not listed asks. So does an action that is not listed, also when the ladder reaches it.
gpufleet_consent:
  gpu_off_bus: &restart [reset_gpu, reboot, restore]
  gpu_missing: *restart
  gpu_memory_error: *restart
  gpu_remap_pending: *restart
  gpu_firmware_error: *restart
  gpu_timeout: *restart
  gpu_recovery_needed: *restart
  nvml_hang: *restart
  # A link that comes back by itself may return to service. A reboot for one is a person's call.
  rdma_link_down: [restore]

# After this long, the job's owner is asked whether it may be stopped.
gpufleet_wait_for_idle: 12h
