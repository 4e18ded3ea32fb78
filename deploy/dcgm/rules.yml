---
# Prometheus rules that turn the DCGM exporter's readings into hints for `gpufleet watch`. They page nobody.
# They have no `for`, because gpufleet judges for itself what has lasted.
groups:
  - name: gpufleet-hints
    rules:
      # The gauge keeps the last Xid. A series that is new, or has changed, is a new one.
      - alert: GpuXid
        expr: >-
          DCGM_FI_DEV_XID_ERRORS > 0
          unless (DCGM_FI_DEV_XID_ERRORS == DCGM_FI_DEV_XID_ERRORS offset 2m)
        labels: {gpufleet: hint}
      - alert: GpuVanished
        expr: >-
          count by (Hostname, instance, node) (DCGM_FI_DEV_GPU_TEMP)
          < count by (Hostname, instance, node) (DCGM_FI_DEV_GPU_TEMP offset 5m)
        labels: {gpufleet: hint}
      - alert: GpuRowRemapFailed
        expr: DCGM_FI_DEV_ROW_REMAP_FAILURE > 0
        labels: {gpufleet: hint}
      - alert: GpuRowRemapped
        expr: increase(DCGM_FI_DEV_UNCORRECTABLE_REMAPPED_ROWS[5m]) > 0
        labels: {gpufleet: hint}
      # Check that your exporter's list of counters has this one.
      - alert: GpuDoubleBitError
        expr: increase(DCGM_FI_DEV_ECC_DBE_VOL_TOTAL[5m]) > 0
        labels: {gpufleet: hint}
