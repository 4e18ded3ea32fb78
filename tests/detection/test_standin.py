"""Drills rely on the stand-in host to keep them away from the real machine."""

import subprocess

import pytest


def shutdown(host):
    return subprocess.run([host.folder / "bin/shutdown", "-r", "now"], capture_output=True).returncode


def test_nothing_real_is_on_its_path(host):
    code = "import shutil; print(shutil.which('shutdown'), shutil.which('sh'), shutil.which('journalctl'))"
    assert subprocess.check_output([host.python, "-c", code], text=True) == f"{host.folder}/bin/shutdown None None\n"


def test_a_boot_clears_all_but_lasting_faults(rig, host):
    boot_id = host.boot_id
    host.start_process()
    host.set_gpu(0, lost=True)
    host.xid(48, gpu=1, lasting=True)
    assert shutdown(host) == 0
    examination = rig.sweep()
    assert (host.boots, examination.tenants, [signal.xid for signal in examination.signals]) == (1, (), [48])
    assert boot_id != examination.boot_id == host.boot_id


@pytest.mark.parametrize(("behaviour", "status"), [("drop_reboots", 0), ("refuse_reboots", 1)])
def test_a_reboot_can_be_lost(host, behaviour, status):
    getattr(host, behaviour)()
    assert (shutdown(host), host.boots) == (status, 0)


@pytest.mark.parametrize("unkillable", [False, True])
def test_kill_ends_a_process_that_can_be_ended(rig, host, unkillable):
    pid = host.start_process(unkillable=unkillable)
    subprocess.run([host.folder / "bin/kill", "-TERM", str(pid)], check=True)
    assert len(rig.sweep().tenants) == unkillable


def test_only_a_reinstall_changes_the_machine_id(host):
    file = host.root / "etc/machine-id"
    first = file.read_text()
    host.boot()
    host.reinstall()
    assert file.read_text() == first
    host.boot()
    host.mend()
    assert file.read_text() != first
