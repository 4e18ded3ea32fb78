---
argument_specs:
  main:
    short_description: Reinstall a host
    description:
      - Starts a reinstallation through the BMC or the site's task files, and follows it. This erases local data.
      - It does nothing for a host whose plan does not call for it.
    options: {}
