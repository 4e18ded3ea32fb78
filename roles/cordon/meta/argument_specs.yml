---
argument_specs:
  main:
    short_description: Close quarantined hosts to new work
    description:
      - Blocks each quarantined host in its scheduler.
      - It does nothing for a host whose plan does not call for it.
    options: {}
