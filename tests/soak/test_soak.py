"""GPUFLEET_SOAK is the number of incidents, and GPUFLEET_SEED the seed."""

import os
from contextlib import ExitStack

import pytest

from tests.soak.audit import audit
from tests.soak.on_kubernetes import OnKubernetes
from tests.soak.on_slurm import OnSlurm
from tests.soak.script import STRIKES, Script
from tests.soak.soak import Soak

INCIDENTS = int(os.environ.get("GPUFLEET_SOAK", "2"))
SEED = int(os.environ.get("GPUFLEET_SEED", "1"))
SCHEDULERS = {"kubernetes": OnKubernetes, "slurm": OnSlurm}


@pytest.mark.lab
@pytest.mark.parametrize("scheduler", SCHEDULERS if "GPUFLEET_SOAK" in os.environ else ["kubernetes"])
def test_soak(scheduler, tmp_path, ssh_hosts, postgres):
    with ExitStack() as stack:
        soak = Soak(Script(SEED, INCIDENTS), tmp_path, SCHEDULERS[scheduler], ssh_hosts, postgres, stack)
        soak.run()
    tally = soak.tally()
    print(f"\n{soak.history.file}:", ", ".join(f"{count} {what}" for what, count in sorted(tally.items())))

    assert audit(soak.history.entries()) == []
    assert tally["fault"] == INCIDENTS
    assert all(tally[kind] for kind in STRIKES)
    sweeps = soak.history.find("sweep")
    assert [sweep["log"] for sweep in sweeps if sweep["status"] and not sweep["struck"]] == []
    assert [sweep["log"] for sweep in sweeps if "Traceback" in (tmp_path / sweep["log"]).read_text()] == []
