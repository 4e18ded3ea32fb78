import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import host as host_probe
from ansible_collections.gpufleet.repair.plugins.module_utils.probes.tenants import collect, workload
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.stages.control import runs_control

HOLD = """
import sys
open("/proc/self/comm", "w").write(sys.argv[1])
device = open(sys.argv[2])
print(flush=True)
input()
"""


def test_real_processes_are_found_and_our_own_probes_are_not(tmp_path):
    (tmp_path / "dev").mkdir()
    (tmp_path / "proc/1/fd").mkdir(parents=True)
    for device in ("nvidia3", "nvidia3.log"):
        (tmp_path / "dev" / device).touch()
    holders = [("a) b", "nvidia3"), ("gpufleet-0a1b2c", "nvidia3"), ("tail", "nvidia3.log")]
    processes = []
    for name, device in holders:
        command = [sys.executable, "-c", HOLD, name, tmp_path / "dev" / device]
        processes.append(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        processes[-1].stdout.readline()
        (tmp_path / f"proc/{processes[-1].pid}").symlink_to(f"/proc/{processes[-1].pid}")
    try:
        facts = collect(tmp_path)
    finally:
        for process in processes:
            process.communicate(b"\n")
    (tenant,) = facts["processes"]
    assert facts["ours"] == [processes[1].pid]
    assert (tenant["pid"], tenant["name"], tenant["minors"]) == (processes[0].pid, "a) b", [3])
    assert tenant["started"] > 0


@settings(derandomize=True, max_examples=30)
@given(st.uuids().map(str), st.sampled_from(["", "burstable", "besteffort"]), st.integers(1, 10**8))
def test_cgroups_of_every_layout_name_their_workload(uid, qos, job):
    systemd = f"0::/kubepods.slice/kubepods-{qos}.slice/kubepods-{qos}-pod{uid.replace('-', '_')}.slice/crio-1.scope"
    assert workload(systemd) == workload(f"5:pids:/\n4:devices:/kubepods/{qos}/pod{uid}/abc") == uid
    assert workload(f"4:devices:/slurm/uid_1000/job_{job}/step_0") == str(job)
    assert workload(f"0::/user.slice/podman-{job}.scope") == ""


def test_well_known_daemons_are_not_work(rig, host):
    for name in ("gpu-kubelet-plugin", "compute-domain-kubelet-plugin", "nvidia-gpu-device-plugin", "train"):
        host.start_process(name, computing=False)
    assert [tenant.name for tenant in rig.sweep().tenants] == ["train"]


def test_the_host_says_which_scheduler_agent_runs(host):
    for agent in ("kubelet", "slurmd", ""):
        host.set_machine(agent=agent)
        assert host_probe.collect(host.root)["agent"] == agent


@pytest.mark.parametrize(
    ("name", "store", "servers", "control"),
    [
        ("slurmctld", "", ["slurmctld"], False),
        ("postmaster", "postgresql://192.0.2.1/fleet", ["postgres"], True),
        ("postgres", "store.db", ["postgres"], False),
        ("slurmd", "postgresql://192.0.2.1/fleet", None, False),
    ],
)
def test_the_servers_of_a_scheduler_and_of_the_store_are_seen(tmp_path, name, store, servers, control):
    (tmp_path / "proc/1/fd").mkdir(parents=True)
    (tmp_path / "proc/1/fd/3").symlink_to("socket:[4711]")
    (tmp_path / "proc/1/comm").write_text(f"{name}\n")
    facts = {"boot_id": "another", "probes": {"tenants": collect(tmp_path)}}
    assert facts["probes"]["tenants"].get("servers") == servers
    assert runs_control(facts, [], read_policy({"gpufleet_store": store})) is control
