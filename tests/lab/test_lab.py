"""The lab keeps the promises that other tests rely on."""

import json
import os
import subprocess
import sys
from pathlib import Path

import psycopg
import pytest

from tests.lab.postgres import PASSWORD
from tests.lab.processes import run, wait_for

pytestmark = pytest.mark.lab

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"


def test_ansible_reboots_one_host_and_not_its_neighbour(ssh_hosts, tmp_path):
    host, neighbour = ssh_hosts(2)
    before = host.run(BOOT_ID)
    (tmp_path / "hosts.json").write_text(json.dumps({"all": {"hosts": {host.name: host.variables}}}))

    run("ansible", "all", "-i", tmp_path / "hosts.json", "-m", "reboot", stdin=subprocess.DEVNULL)

    assert host.run(BOOT_ID) == f"{host.hardware.boot_id}\n" != before
    assert (host.boots, neighbour.boots) == (1, 0)


def test_a_host_has_its_own_namespaces_and_none_of_the_real_shutdown_programs(ssh_hosts):
    (host,) = ssh_hosts(1)
    for kind in ("net", "pid", "mnt"):
        assert host.run(f"readlink /proc/self/ns/{kind}").strip() != str(Path(f"/proc/self/ns/{kind}").readlink())
    for name in ("shutdown", "reboot", "halt", "poweroff", "systemctl", "/usr/bin/systemctl"):
        assert "lab host" in host.run(f'if path=$(command -v {name}); then cat "$path"; else echo lab host; fi')


def test_a_host_stays_down_until_it_is_powered_on(ssh_hosts):
    (host,) = ssh_hosts(1)
    host.stay_down_after_reboot()
    host.run("shutdown -r now")
    wait_for(lambda: not host.powered, "the host to go down")
    with pytest.raises(RuntimeError, match="255"):
        host.run("true")

    host.power_on()
    host.wait_up()
    assert (host.run("hostname"), host.boots) == ("node-1\n", 1)


def test_a_reinstalled_host_is_not_trusted(ssh_hosts):
    (host,) = ssh_hosts(1)
    machine_id = host.hardware.root / "etc/machine-id"
    before = machine_id.read_text()
    host.reinstall()
    host.wait_up()
    assert machine_id.read_text() != before
    with pytest.raises(RuntimeError, match="Host key verification failed"):
        host.run("true")


def test_postgres_wants_its_password_and_keeps_data_over_a_restart(postgres, postgres_url):
    with psycopg.connect(postgres_url) as database:
        database.execute("CREATE TABLE kept AS SELECT 7")
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(postgres_url.replace(PASSWORD, "wrong"))
    postgres.stop()
    with pytest.raises(psycopg.OperationalError, match="refused"):
        psycopg.connect(postgres_url)
    postgres.start()
    with psycopg.connect(postgres_url) as database:
        assert database.execute("SELECT * FROM kept").fetchall() == [(7,)]


def test_programs_end_when_the_test_run_is_killed(tmp_path):
    script = f"""
import os
from tests.lab.processes import Process, contained, wait_for
Process(contained("sh", "-c", "exec flock held sh -c 'touch ready; sleep 600'"), "{tmp_path}/log")
wait_for(lambda: os.path.exists("{tmp_path}/ready"), "the lock")
os.kill(os.getpid(), 9)
"""
    killed = subprocess.run([sys.executable, "-c", script], env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)})
    assert killed.returncode == -9
    assert subprocess.run(["flock", "--timeout", "30", tmp_path / "held", "true"]).returncode == 0
