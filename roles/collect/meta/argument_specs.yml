---
argument_specs:
  main:
    short_description: Gather evidence from every host
    description:
      - Checks the policy, then probes each host in one module run. It changes nothing.
    options: {}
