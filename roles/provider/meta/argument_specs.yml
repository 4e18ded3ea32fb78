---
argument_specs:
  main:
    short_description: Run one of a site's task files for a reprovision or a migration
    description:
      - The roles C(reprovision) and C(migrate) include it once their gate has allowed the call.
      - The file may set the facts C(provider_handle), C(provider_done) and C(provider_error).
    options:
      provider_call:
        description: The C(site) that the gate returned.
        type: dict
        required: true
