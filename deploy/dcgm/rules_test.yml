---
# promtool test rules deploy/dcgm/rules_test.yml
rule_files: [rules.yml]
tests:
  - name: an Xid hints when it is new, and not for as long as the gauge keeps it
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="a"}', values: 0x4 13x4 79x9}
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="b", err_code="79"}', values: _x5 79x14}
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuXid, exp_alerts: []}
      - eval_time: 5m
        alertname: GpuXid
        exp_alerts:
          - exp_labels: {gpufleet: hint, Hostname: a}
          - exp_labels: {gpufleet: hint, Hostname: b, err_code: "79"}
      - {eval_time: 9m, alertname: GpuXid, exp_alerts: []}
      - {eval_time: 10m, alertname: GpuXid, exp_alerts: [{exp_labels: {gpufleet: hint, Hostname: a}}]}

  - name: a GPU that stops reporting
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", gpu="0"}', values: 40x12}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", gpu="1"}', values: 40x9 stale}
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuVanished, exp_alerts: []}
      - {eval_time: 10m, alertname: GpuVanished, exp_alerts: [{exp_labels: {gpufleet: hint, Hostname: a}}]}

  - name: memory errors hint when they grow, and not when they are old
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS{Hostname="a"}', values: 3x9 4x2}
      - {series: 'DCGM_FI_DEV_ECC_DBE_VOL_TOTAL{Hostname="a"}', values: 1x9 2x2}
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{Hostname="a"}', values: 0x9 1x2}
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuRowRemapped, exp_alerts: []}
      - {eval_time: 10m, alertname: GpuRowRemapped, exp_alerts: [{exp_labels: {gpufleet: hint, Hostname: a}}]}
      - {eval_time: 10m, alertname: GpuDoubleBitError, exp_alerts: [{exp_labels: {gpufleet: hint, Hostname: a}}]}
      - {eval_time: 10m, alertname: GpuRowRemapFailed, exp_alerts: [{exp_labels: {gpufleet: hint, Hostname: a}}]}
