"""The inventory plugin, as `ansible-inventory` shows it."""

import json
import os
import subprocess
import sys
from pathlib import Path


def ansible_inventory(folder, *sources):
    argv = [Path(sys.executable).with_name("ansible-inventory"), "--list"]
    for number, options in enumerate(sources):
        (source := folder / f"nodes-{number}.yml").write_text(
            json.dumps({"plugin": "gpufleet.repair.nodes", **options})
        )
        argv += ["-i", source]
    settings = {
        "ANSIBLE_HOME": str(folder),
        "ANSIBLE_INVENTORY_ENABLED": "auto",
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
    }
    return subprocess.run(argv, env=os.environ | settings, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def listed(folder, **options):
    done = ansible_inventory(folder, options)
    assert done.returncode == 0, done.stderr
    assert "[WARNING]" not in done.stderr, done.stderr
    # Text that Ansible will never treat as a template comes wrapped.
    return json.loads(done.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value))
