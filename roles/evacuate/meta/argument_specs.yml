---
argument_specs:
  main:
    short_description: Move work off quarantined hosts
    description:
      - Moves what loses nothing, waits for the rest, and stops work only with consent or approval for C(interrupt).
      - It does nothing for a host whose plan does not call for it.
    options:
      evacuate_checkpoint_wait:
        description: Seconds to wait for a checkpoint. One that takes longer is left to a later pass.
        type: float
        default: 15
