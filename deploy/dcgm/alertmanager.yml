---
# Add this route and this receiver to your Alertmanager's configuration.
route:
  receiver: default
  routes:
    - receiver: gpufleet
      matchers: ['gpufleet="hint"']
      group_by: ["..."]
      group_wait: 0s
      group_interval: 10s
      repeat_interval: 4h

receivers:
  - name: default
  - name: gpufleet
    webhook_configs:
      - url: http://127.0.0.1:9779/alerts
        send_resolved: false
