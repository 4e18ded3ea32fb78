---
# A person approves every disruption. Faulty hosts are closed to new work at once, and only work that loses
# nothing is moved. Copy this to group_vars, and try it first with `gpufleet simulate`.
gpufleet_mode: approve

# Running jobs are never in question: a faulty host waits for them to end.
gpufleet_wait_for_idle: forever

# One repair at a time, while people are at their desks.
gpufleet_max_repairs: 1
gpufleet_windows: [Mon-Fri 09:00-17:00]
gpufleet_timezone: UTC

# An hour without a fault before sign-off is asked for.
gpufleet_observation: 1h
