"""The real playbook, killed and overlapped. GPUFLEET_KILLS=50 runs every seeded point, and not the first five."""

import os
import random
import signal
import subprocess
import time
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import pytest

from tests.site import UNATTENDED, Site

KILLS_A_FLEET = 5
COURSE = ["quarantine", "reboot", "restore"]


def start_sweep(site):
    argv = ("ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep")
    return site.start(*argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def await_writes(process, files, count):
    """Return once the store, the scheduler and the hosts have been written to that often, or the run has ended."""
    seen = None
    while count >= 0 and process.poll() is None:
        now = [file.stat().st_mtime_ns if file.exists() else 0 for file in files]
        count, seen = count - (now != seen), now
        time.sleep(0.01)


def read(pid, name):
    with suppress(OSError):
        return Path(f"/proc/{pid}/{name}").read_text(errors="replace")
    return ""


def kill_controller(process, site):
    """Kill the whole tree. The stand-ins in it are other machines, so they finish what they were sent."""
    outside = (f"{site.folder}/node-", f"{site.folder}/scheduler")
    family, stopped, spared = [process.pid], [], []
    for pid in family:
        if any(path in read(pid, "cmdline") + read(pid, "environ") for path in outside):
            spared.append(pid)
            continue
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGSTOP)
            stopped.append(pid)
        for task in Path(f"/proc/{pid}/task").glob("*"):
            family += map(int, read(pid, f"task/{task.name}/children").split())
    for pid in stopped:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    process.wait()
    give_up = time.monotonic() + 60
    while any(read(pid, "cmdline") for pid in spared):
        assert time.monotonic() < give_up, "a stand-in outlived its command"
        time.sleep(0.05)


def assert_each_fault_was_repaired_once(site, faults):
    for _ in range(4):
        if all(site.state(host) == "eligible" and site.record(host).incidents == faults[host] for host in faults):
            break
        site.sweep()
    for host, count in faults.items():
        assert (site.state(host), site.actions(host)) == ("eligible", COURSE * count)
        assert (site.hardware[host].boots, site.scheduler.closed(host)) == (count, False)
        assert [attempt.failure for attempt in site.record(host).attempts if attempt.finished_at] == [""] * count
    # With no failure, each repair ends in a validation, so these two states count the slots in use.
    changes = (
        {"under_repair": 1, "validating": -1}.get(e.data["state"], 0) for e in site.store.events(kinds=["state"])
    )
    assert max(accumulate(changes)) == 1


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPUFLEET_KILLS", KILLS_A_FLEET)) // KILLS_A_FLEET))
def test_runs_killed_at_seeded_points(tmp_path, seed):
    site, chance = Site.standin(tmp_path, **UNATTENDED, tries=10), random.Random(seed)
    files = [site.store.location.file, *tmp_path.glob("*/state.json")]
    faults, kills = dict.fromkeys(site.hosts, 0), []
    while len(kills) < KILLS_A_FLEET:
        for host, count in faults.items():
            if site.actions(host) == COURSE * count and (not count or site.state(host) == "eligible"):
                site.scheduler.submit(f"web-{host}-{count}", host, gpus=0, kind="stateless")
                site.hardware[host].xid(79)
                faults[host] += 1
        process = start_sweep(site)
        await_writes(process, files, chance.randint(2, 20))
        if process.poll() is None:
            kill_controller(process, site)
            kills.append([f"{record.state}" for record in site.store.records().hosts.values()])
        else:
            assert process.returncode == 0
    print("Killed in:", kills)
    assert_each_fault_was_repaired_once(site, faults)


def test_four_runs_at_once(tmp_path):
    """On SQLite. tests/awx/test_scale_out.py and the soak overlap runs on PostgreSQL."""
    site = Site.standin(tmp_path, **UNATTENDED)
    for host in site.hardware.values():
        host.xid(79)
    runs = [site.start("ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep") for _ in range(4)]
    outputs = [run.communicate(timeout=900) for run in runs]
    assert [run.returncode for run in runs] == [0] * 4, outputs
    assert_each_fault_was_repaired_once(site, dict.fromkeys(site.hosts, 1))
