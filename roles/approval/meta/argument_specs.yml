---
argument_specs:
  main:
    short_description: Ask a person for what has no consent
    description:
      - Shows the open requests. Under C(gpufleet sweep) on a terminal, it waits for the answers.
      - It allows nothing by itself. Each action checks its own permission.
    options:
      approval_wait:
        description: The most seconds to wait for a person at a terminal.
        type: float
        default: 600
