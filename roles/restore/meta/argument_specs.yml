---
argument_specs:
  main:
    short_description: Return a validated host to service
    description:
      - Removes gpufleet's block, and nobody else's, after validation, observation and sign-off.
      - It does nothing for a host whose plan does not call for it.
    options: {}
