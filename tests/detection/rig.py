"""Sweeps one stand-in host: its real probes under its own interpreter, then `examine`."""

import json
import subprocess
from pathlib import Path

from ansible_collections.gpufleet.repair.plugins import module_utils
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.examine import examine
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.probing import probe_arguments

# What the probe module does, without the second that Ansible takes to start.
SURVEY = f"""
import json, pathlib, sys
sys.path.insert(0, {str(Path(module_utils.__file__).parents[1])!r})
from module_utils.probes.survey import survey
arguments = json.load(sys.stdin)
json.dump(survey(**dict(arguments, root=pathlib.Path(arguments["root"]))), sys.stdout)
"""


def probe(host, policy, cursor=None, **extra):
    arguments = json.dumps({**probe_arguments(policy, cursor), **extra})
    done = subprocess.run([host.python, "-c", SURVEY], input=arguments, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


class Rig:
    def __init__(self, host):
        self.host = host
        self.settings = {}
        self.baseline = {}
        self.now = 1_800_000_000.0

    @property
    def policy(self):
        return DetectionPolicy(host_root=str(self.host.root), **self.settings)

    def sweep(self, after=60, **extra):
        self.now += after
        self.facts = probe(self.host, self.policy, self.baseline.get("kernel_log"), **extra)
        given = json.dumps([self.facts, self.baseline])
        examination = examine(self.facts, self.baseline, self.policy, self.now)
        assert json.dumps([self.facts, self.baseline]) == given
        self.baseline = json.loads(json.dumps(examination.baseline))
        return examination

    def faults(self, after=60):
        return [(signal.fault, signal.device) for signal in self.sweep(after).signals]

    def answered(self, examination):
        """The probes of the last sweep that gave a whole answer."""
        return self.facts["probes"].keys() - examination.unknown.keys()
