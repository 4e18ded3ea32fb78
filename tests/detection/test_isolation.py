"""A probe that hangs, crashes or is denied costs only its own evidence, and says so."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.detection.rig import probe

SHARE = "/mnt/checkpoints"
ALL = {"gpu", "kernel_log", "pci", "tenants", "rdma", "disks", "nvme", "host", "site"}


def test_hard_case_8_a_hung_driver_is_evidence_and_its_tenants_are_still_known(rig, host):
    rig.sweep()
    known = rig.baseline["gpu"]
    pid = host.start_process("train", gpus=[1])
    host.hang_nvml("RemappedRows")
    rig.settings = {"probe_deadline": "2s"}
    examination = rig.sweep()
    assert [signal.fault for signal in examination.signals] == ["nvml_hang"]
    assert (examination.unknown, rig.answered(examination)) == ({"gpu": "no answer within 2 s"}, ALL - {"gpu"})
    assert [(tenant.pid, tenant.gpus) for tenant in examination.tenants] == [(pid, ("0000:2a:00",))]
    assert examination.baseline["gpu"] == known


def test_hard_case_8_a_hung_mount_names_its_server(rig, host):
    host.mount(SHARE)
    host.mount("/mnt/other share")
    host.hang_mount(SHARE)
    rig.settings = {"probe_deadline": "2s", "checkpoint_dirs": [f"{SHARE}/", "/mnt/other share"]}
    examination = rig.sweep()
    assert [(s.fault, s.domains) for s in examination.signals] == [("checkpoint_hung", (f"mount:nfs1:{SHARE}",))]
    assert rig.answered(examination) == ALL | {"checkpoint:/mnt/other share"}


def test_f5_probes_that_cannot_be_killed_do_not_pile_up(rig, host):
    host.hang_nvml(unkillable=True)
    # The double that plays the stuck probe starts a moment after it.
    for deadline in ("3s", "2s", "2s"):
        rig.settings = {"probe_deadline": deadline}
        assert rig.faults() == [("nvml_hang", "")]
    (stuck,) = (host.folder / "stuck").read_text().split()
    assert rig.facts["probes"]["gpu"]["detail"] == f"an earlier probe, pid {stuck}, is still stuck"


def test_overlapping_sweeps_both_get_answers(rig, host):
    # Each run of the command waits for the other, so the two probes are certain to overlap.
    meet = f"echo >> {host.folder}/met; until {{ read a; read b; }} < {host.folder}/met; do :; done; exit 1"
    host.add_command("nvme", meet)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: probe(host, rig.policy), range(2)))
    assert [{facts["status"] for facts in run["probes"].values()} for run in runs] == [{"ok"}, {"ok"}]


def test_a_crash_in_the_library_is_unknown(rig, host):
    host.set_nvml(crash="UUID")
    examination = rig.sweep()
    assert (examination.unknown, rig.answered(examination)) == ({"gpu": "the probe crashed"}, ALL - {"gpu"})


def test_a_probe_that_hangs_does_not_hold_up_those_that_share_its_process(rig, host):
    host.hang_mount("/sys/bus/pci")
    rig.settings = {"probe_deadline": "2s"}
    examination = rig.sweep()
    assert (examination.unknown, rig.answered(examination)) == ({"pci": "no answer within 2 s"}, ALL - {"pci"})


def test_a_probe_that_dies_does_not_take_along_those_that_share_its_process(rig, host):
    host.add_command("nvme", "kill -9 $PPID")
    examination = rig.sweep()
    assert (examination.unknown, rig.answered(examination)) == ({"nvme": "the probe crashed"}, ALL - {"nvme"})


@pytest.mark.parametrize(
    ("path", "name"), [("/dev/kmsg", "kernel_log"), ("/proc/1", "tenants"), ("/sys/class/infiniband", "rdma")]
)
def test_no_permission_says_so(rig, host, path, name):
    rig.sweep()
    before = rig.baseline
    host.fail_path(path, errno.EACCES)
    examination = rig.sweep()
    assert (examination.signals, rig.answered(examination), examination.baseline) == ([], ALL - {name}, before)
    assert "Permission denied" in examination.unknown[name]
    assert examination.tenants == (None if name == "tenants" else ())


def test_only_a_checkpoint_test_writes_and_never_in_check_mode(rig, host):
    share = host.mount(SHARE)
    rig.settings = {"checkpoint_dirs": SHARE}
    before = sorted(host.root.rglob("*"))
    assert f"checkpoint:{SHARE}" in rig.answered(rig.sweep())
    assert sorted(host.root.rglob("*")) == before
    assert rig.sweep(write=False).unknown == {f"checkpoint:{SHARE}": "nothing is written in check mode"}
    share.rmdir()
    assert rig.faults() == [("checkpoint_failed", SHARE)]
