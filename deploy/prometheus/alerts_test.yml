---
# promtool test rules alerts_test.yml. Each case lists every alert that fires, just before its wait ends and after.
rule_files: [alerts.yml]
evaluation_interval: 5m
tests:
  - name: a healthy fleet is quiet, until its sweeps stop at 1h
    interval: 5m
    input_series:
      - {series: gpufleet_last_sweep_timestamp_seconds, values: 0+300x12 3600x12}
      - {series: gpufleet_breaker_open, values: 0x24}
      - {series: gpufleet_quarantine_cap_reached, values: 0x24}
      - {series: gpufleet_shared_incidents, values: 0x24}
      - {series: gpufleet_hosts_missed, values: 0x24}
      - {series: 'gpufleet_gpus{pool="full"}', values: 64x24}
      - {series: 'gpufleet_gpus_healthy{pool="full"}', values: 64x24}
      - {series: 'gpufleet_gpus_reserved{pool="full"}', values: 64x24}
    promql_expr_test:
      - {expr: &firing 'count by (alertname) (ALERTS{alertstate="firing"})', eval_time: 80m, exp_samples: []}
      - {expr: *firing, eval_time: 85m, exp_samples: [{labels: '{alertname="GpufleetSweepsStopped"}', value: 1}]}

  - name: nothing is scraped
    promql_expr_test:
      - {expr: *firing, eval_time: 5m, exp_samples: []}
      - {expr: *firing, eval_time: 10m, exp_samples: [{labels: '{alertname="GpufleetMetricsMissing"}', value: 1}]}

  - name: a wide failure alerts at once
    interval: 5m
    input_series:
      - &swept {series: gpufleet_last_sweep_timestamp_seconds, values: 0+300x900}
      - {series: gpufleet_breaker_open, values: 0 1}
      - {series: gpufleet_quarantine_cap_reached, values: 0 1}
      - {series: gpufleet_shared_incidents, values: 0 2}
    promql_expr_test:
      - expr: *firing
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="GpufleetBreakerOpen"}', value: 1}
          - {labels: '{alertname="GpufleetQuarantineCapReached"}', value: 1}
          - {labels: '{alertname="GpufleetSharedIncident"}', value: 1}

  - name: hosts that cannot be checked
    interval: 5m
    input_series:
      - *swept
      - {series: 'gpufleet_hosts_unchecked{probe="scheduler"}', values: 8x12}
      - {series: 'gpufleet_hosts_unchecked{probe="gpu"}', values: 3x12}
      - {series: gpufleet_hosts_missed, values: 2x12}
    promql_expr_test:
      - {expr: *firing, eval_time: 10m, exp_samples: []}
      - expr: *firing
        eval_time: 55m
        exp_samples:
          - {labels: '{alertname="GpufleetSchedulerUnreachable"}', value: 1}
          - {labels: '{alertname="GpufleetHostsMissed"}', value: 1}
    alert_rule_test:
      - alertname: GpufleetHostsUnchecked
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, probe: gpu}
            exp_annotations:
              summary: The gpu probe cannot tell whether 3 hosts are healthy.
              next: gpufleet status gives the reason for each.

  - name: a request waits, and a pool runs short
    interval: 5m
    input_series:
      - *swept
      - {series: 'gpufleet_oldest_request_timestamp_seconds{action="reboot"}', values: 0x60}
      - {series: 'gpufleet_gpus{pool="training"}', values: 64x60}
      - {series: 'gpufleet_gpus_healthy{pool="training"}', values: 56x60}
      - {series: 'gpufleet_gpus_reserved{pool="training"}', values: 48x42 56x18}
    promql_expr_test:
      - {expr: *firing, eval_time: 4h, exp_samples: []}
      - expr: *firing
        eval_time: 4h5m
        exp_samples:
          - {labels: '{alertname="GpufleetRequestWaiting"}', value: 1}
          - {labels: '{alertname="GpufleetPoolShortOfGpus"}', value: 1}

  - name: things that people forgot, but not a host that is out for RMA
    interval: 5m
    input_series:
      - *swept
      - {series: gpufleet_paused, values: 1x900}
      - {series: gpufleet_open_reviews, values: 1x900}
      - {series: 'gpufleet_oldest_host_timestamp_seconds{state="evacuating"}', values: 0x900}
      - {series: 'gpufleet_oldest_host_timestamp_seconds{state="retired"}', values: 0x900}
    promql_expr_test:
      - {expr: *firing, eval_time: 11h55m, exp_samples: []}
      - {expr: *firing, eval_time: 2d23h, exp_samples: [{labels: '{alertname="GpufleetLeftPaused"}', value: 1}]}
      - expr: *firing
        eval_time: 3d5m
        exp_samples:
          - {labels: '{alertname="GpufleetLeftPaused"}', value: 1}
          - {labels: '{alertname="GpufleetHostStuck"}', value: 1}
          - {labels: '{alertname="GpufleetReviewOpen"}', value: 1}
