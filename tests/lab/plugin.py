"""The pytest plugin that offers the lab's fixtures, and skips its tests where it is not installed."""

import os
from functools import cache

import pytest

from tests.lab.processes import program

pytest_plugins = [f"tests.lab.{name}" for name in ("bmc", "kubernetes", "postgres", "slurm", "ssh")]

PROGRAMS = (
    *("setpriv", "unshare", "nsenter", "ip", "gcc", "openssl"),
    *("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"),
    *("munged", "slurmctld", "slurmd", "scontrol"),
    *("ssh", "sshd", "initdb", "postgres", "sushy-emulator", "promtool"),
)


@cache
def why_no_lab():
    if missing := [name for name in PROGRAMS if not program(name)]:
        return f"The lab lacks {', '.join(missing)}. Run `sudo tests/lab/install` and `pip install -e '.[dev]'`."
    if os.geteuid() != 0:
        return "The lab needs root. Install it with `sudo tests/lab/install`, and run its tests as root."
    return ""


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and (reason := why_no_lab()):
        if os.environ.get("GPUFLEET_REQUIRE_LAB") == "1":
            pytest.fail(reason, pytrace=False)
        pytest.skip(reason)
