---
argument_specs:
  main:
    short_description: Test a host before it returns to service
    description:
      - Runs the tests that fit the host's faults, while it is closed to other work.
      - It does nothing for a host whose plan does not call for it.
    options: {}
  fabric:
    short_description: Test the idle hosts of the play among themselves
    description:
      - Locates slow RDMA ports, switches and paths. A bad host gets an incident.
    options: {}
