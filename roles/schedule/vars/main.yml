---
__schedule_units:
  watch: [service]
  timer: [service, timer]
  none: []
__schedule_wanted: "{{ __schedule_units[schedule_kind] }}"
__schedule_subcommand:
  watch: [watch, --interval, "{{ schedule_interval }}"]
  timer: [sweep]
__schedule_words: "{{ __schedule_subcommand[schedule_kind] + ['--inventory', schedule_inventory] + schedule_arguments }}"
__schedule_paths: "{{ [schedule_command, schedule_inventory, schedule_directory, schedule_environment_file] | select }}"
