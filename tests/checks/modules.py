"""Runs a module under a stand-in host's interpreter, without the second that Ansible takes to start."""

import json
import subprocess
from pathlib import Path

import ansible

from ansible_collections.gpufleet.repair import plugins
from gpufleet.standin.host import StandinHost
from tests.lab.processes import LAB

SAMPLES = Path(__file__).with_name("samples")
PATHS = [str(Path(plugins.__file__).parents[4]), str(Path(ansible.__file__).parents[1])]
START = f"""
import runpy, sys
sys.path += {PATHS!r}
sys.dont_write_bytecode = False
runpy.run_module(sys.argv.pop(), run_name="__main__")
"""
OLDEST_PYTHON = LAB / "python3.9/bin/python3.9"


def create_host(folder, **hardware):
    """Where the lab is installed, it has the oldest Python that a host may have."""
    return StandinHost.create(folder, python=str(OLDEST_PYTHON) if OLDEST_PYTHON.exists() else "", **hardware)


def start(host, module, **arguments):
    command = [host.python, "-c", START, f"{plugins.__name__}.modules.{module}"]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    given = {name: value for name, value in {"root": str(host.root), **arguments}.items() if value is not None}
    json.dump({"ANSIBLE_MODULE_ARGS": given}, process.stdin)
    process.stdin.close()
    return process


def finish(process):
    with process:
        return json.load(process.stdout)


def call(host, module, **arguments):
    return finish(start(host, module, **arguments))


def results(host, *tests, **arguments):
    answer = call(host, "health_tests", tests=tests, **arguments)
    assert "tests" in answer, answer
    return answer["tests"]


def verdicts(found):
    return [result["verdict"] for result in found]
