---
argument_specs:
  main:
    short_description: Recreate a virtual machine on another machine
    description:
      - Starts a migration through the site's task files, and follows it. This erases local data.
      - It does nothing for a host whose plan does not call for it.
    options: {}
