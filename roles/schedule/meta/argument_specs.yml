---
argument_specs:
  main:
    short_description: Run sweeps from systemd on the controller
    description:
      - Installs C(gpufleet watch) as a service, or C(gpufleet sweep) with a timer. Aim it at the controller, as root.
    options:
      schedule_kind:
        description:
          - V(watch) reacts to hints, and sweeps while repairs run. With V(timer), a sweep waits for the one before.
          - V(none) removes the units.
        type: str
        choices: [watch, timer, none]
        default: watch
      schedule_command:
        description: The full path of C(gpufleet).
        type: str
        required: true
      schedule_inventory:
        description: The full path of the inventory.
        type: str
        required: true
      schedule_user:
        description: The account that sweeps run as, with its SSH key, its kubeconfig and its default store.
        type: str
        required: true
      schedule_interval:
        description: From the start of one sweep to the start of the next, such as V(90s), V(5m) or V(1h30m).
        type: str
        default: 5m
      schedule_arguments:
        description: More arguments for the command, such as V([--syslog, "10.0.0.5:5514"]).
        type: list
        elements: str
        default: []
      schedule_directory:
        description: The folder to run in, where Ansible looks for C(ansible.cfg). By default, that of the inventory.
        type: str
      schedule_environment_file:
        description: A file of variables such as C(ANSIBLE_VAULT_PASSWORD_FILE). Units are public, so secrets go here.
        type: str
        default: ""
      schedule_name:
        description: The units' name, for a controller with several fleets.
        type: str
        default: gpufleet
      schedule_unit_dir:
        description: Where the units are written.
        type: str
        default: /etc/systemd/system
      schedule_activate:
        description: V(false) only writes the files, and leaves systemd alone, as when building an image.
        type: bool
        default: true
