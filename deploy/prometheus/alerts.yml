---
# Add this file to rule_files in prometheus.yml. The waits suit a sweep every few minutes.
groups:
  - name: gpufleet
    rules:
      - alert: GpufleetSweepsStopped
        expr: time() - gpufleet_last_sweep_timestamp_seconds > 20 * 60
        labels: {severity: critical}
        annotations:
          summary: No sweep has finished for 20 minutes, so new faults go unseen.
          next: Look at the timer, the service or the AWX schedule, and run gpufleet doctor.

      - alert: GpufleetMetricsMissing
        expr: absent(gpufleet_last_sweep_timestamp_seconds)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Nothing reports on the GPU fleet, so no other gpufleet alert can fire.
          next: Check that gpufleet watch or the textfile job runs, and that it reaches the store.

      - alert: GpufleetBreakerOpen
        expr: gpufleet_breaker_open == 1
        labels: {severity: critical}
        annotations:
          summary: Many hosts failed at once, and unattended repairs have stopped.
          next: Find the common cause with gpufleet status, and then run gpufleet reset-breaker.

      - alert: GpufleetQuarantineCapReached
        expr: gpufleet_quarantine_cap_reached == 1
        labels: {severity: critical}
        annotations:
          summary: Faulty hosts still take work, because too many are in quarantine.
          next: gpufleet status lists them, each with the command that quarantines it.

      - alert: GpufleetSharedIncident
        expr: gpufleet_shared_incidents > 0
        labels: {severity: critical}
        annotations:
          summary: Hosts that share a switch, rack, mount or change have the same fault. Their repairs are held.
          next: gpufleet status names the dependency.

      - alert: GpufleetSchedulerUnreachable
        expr: gpufleet_hosts_unchecked{probe="scheduler"} > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The scheduler gives no answer about {{ $value }} hosts, so they cannot be closed or repaired.
          next: Run gpufleet doctor.

      - alert: GpufleetHostsUnchecked
        expr: gpufleet_hosts_unchecked{probe!="scheduler"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.probe }} probe cannot tell whether {{ $value }} hosts are healthy.
          next: gpufleet status gives the reason for each.

      - alert: GpufleetHostsMissed
        expr: gpufleet_hosts_missed > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Sweeps run, but have left out {{ $value }} hosts for an hour.
          next: Look for a failed job slice, a limit, or hosts that left the inventory.

      - alert: GpufleetRequestWaiting
        expr: time() - gpufleet_oldest_request_timestamp_seconds > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: A request for {{ $labels.action }} has waited for more than 4 hours.
          next: gpufleet status gives the command that answers it.

      - alert: GpufleetHostStuck
        expr: time() - gpufleet_oldest_host_timestamp_seconds{state!~"suspect|retired"} > 3 * 86400
        labels: {severity: warning}
        annotations:
          summary: A host has been {{ $labels.state }} for more than 3 days.
          next: gpufleet status says what it waits for.

      - alert: GpufleetPoolShortOfGpus
        expr: gpufleet_gpus_healthy / gpufleet_gpus < 0.9 and gpufleet_gpus_reserved >= gpufleet_gpus_healthy
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanizePercentage }} of a pool's GPUs are in service, and none is spare.
          next: Answer the open requests in gpufleet status, or move work to another pool.

      - alert: GpufleetLeftPaused
        expr: gpufleet_paused == 1
        for: 12h
        labels: {severity: warning}
        annotations:
          summary: The fleet has been paused for 12 hours, and nothing is repaired or restored.
          next: Run gpufleet resume when the reason has passed.

      - alert: GpufleetReviewOpen
        expr: gpufleet_open_reviews > 0
        for: 3d
        labels: {severity: info}
        annotations:
          summary: An emergency has awaited its review for 3 days.
          next: Review it, and run gpufleet close-review.
