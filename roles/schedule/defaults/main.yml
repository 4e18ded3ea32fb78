---
schedule_kind: watch
schedule_interval: 5m
schedule_arguments: []
schedule_directory: "{{ schedule_inventory | dirname }}"
schedule_environment_file: ""
schedule_name: gpufleet
schedule_unit_dir: /etc/systemd/system
schedule_activate: true
