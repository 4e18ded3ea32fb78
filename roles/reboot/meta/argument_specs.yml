---
argument_specs:
  main:
    short_description: Reset a GPU, reboot or power-cycle a host
    description:
      - Saves the host's logs, then carries out the repair that the plan names, or hands the host over for service.
      - It does nothing for a host whose plan does not call for it.
    options:
      reboot_wait:
        description: Seconds to wait for the host. One that takes longer is left to a later pass.
        type: float
        default: 60
