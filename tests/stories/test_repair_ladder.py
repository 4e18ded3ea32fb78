"""Repairs from outside a host: real SSH hosts, the Redfish emulator, and a site's task files."""

import gzip
import json
import threading

import pytest

from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from tests.lab import postgres as lab_postgres
from tests.lab.bmc import PASSWORD
from tests.site import Site
from tests.stories.evacuation_rig import NO_FLEET_LIMITS, approve, story

pytestmark = pytest.mark.lab

SITE_TOKEN = "site-t0ken-s3cret"


def write_provider(folder):
    """Its migration is a file, which the test answers by moving the host."""
    folder.mkdir()
    ask = {"content": "{{ site_token | hash('sha256') }}", "dest": str(folder / "asked")}
    start = [
        {"ansible.builtin.copy": ask, "delegate_to": "localhost", "no_log": True},
        {"ansible.builtin.set_fact": {"provider_done": True}},
    ]
    (folder / "start.yml").write_text(json.dumps(start))
    (folder / "poll.yml").write_text("[]")
    return folder / "asked"


def test_a_fault_that_survives_two_reboots_climbs_the_ladder_to_investigation_and_no_secret_shows(
    ssh_hosts, bmc, cluster, postgres_url, tmp_path
):
    def sweep():
        arguments = ("-p", "gpufleet.repair.sweep", "--inventory", site.inventory, "-vvv")
        said.append(site.run("ansible-runner", "run", tmp_path / "runner", *arguments))

    def migration():
        sweep()
        asked.unlink()
        host.hardware.swap_gpu(0)
        host.hardware.xid(79, lasting=True)
        host.reinstall()
        host.wait_up()
        sweep()

    [host] = ssh_hosts(1, gpus=1)
    cluster.add_node(host.name, gpus=1)
    board, asked, said = bmc(host), write_provider(tmp_path / "mover"), []
    (tmp_path / "runner").mkdir()
    variables = {**cluster.variables, **board.variables, "gpufleet_store": postgres_url, "site_token": SITE_TOKEN}
    policy = {"mode": "automatic", "consent": {"xid_79": ["reboot", "restore"]}, "log_dir": str(tmp_path / "logs")}
    site = Site(tmp_path, {host.name: host.variables}, variables, bmc_boot="network", migrate_tasks="mover", **policy)
    first_keys = host.known_hosts.read_text()
    host.hardware.xid(79, lasting=True)

    sweep()
    sweep()
    assert (host.boots, site.requests(), board.resets) == (2, ["reprovision"], [])
    assert host.known_hosts.read_text() == first_keys

    for following in ("reprovision", "migrate"):
        assert "ERASES" in site.record().open_requests[0].brief["what"]
        approve(site, host.name, "reprovision")
        sweep()
        host.wait_up()
        sweep()
        assert host.public_key in host.known_hosts.read_text()
        assert site.requests() == [following]
    assert board.boot_sources == ["Pxe", "Pxe"]

    for _ in range(2):
        approve(site, host.name, "migrate")
        migration()
    assert site.actions() == ["quarantine", *["reboot"] * 2, *["reprovision"] * 2, *["migrate"] * 2]
    assert "A person must investigate" in site.holds()["investigate"]
    assert (story(site, host.name).count("Accepted its new SSH host key"), cluster.closed(host.name)) == (4, True)
    assert len(site.store.events(host.name, ["hardware"])) == 2

    last_keys = host.known_hosts.read_text()
    host.reinstall()
    host.wait_up()
    sweep()
    assert host.known_hosts.read_text() == last_keys
    assert "Host key verification failed" in site.record().unknown["reach"]

    kept = [file for top in ("runner", "logs") for file in (tmp_path / top).rglob("*") if file.is_file()]
    assert {"stdout", "kernel.log.gz"} <= {file.name for file in kept}
    texts = [gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes() for file in kept]
    texts += [f"{run.stdout}{run.stderr}".encode() for run in said]
    texts.append(repr((site.store.records([host.name]), site.store.events())).encode())
    for secret in (PASSWORD, cluster.token, lab_postgres.PASSWORD, SITE_TOKEN):
        assert not any(secret.encode() in text for text in texts), secret


def test_a_dead_host_is_power_cycled_and_a_bmc_that_hangs_is_a_failed_attempt(ssh_hosts, bmc, cluster, tmp_path):
    [dead] = ssh_hosts(1, gpus=1)
    stuck = StandinHost.create(tmp_path / "stuck", gpus=1)
    board, hanging, released = bmc(dead), bmc(), threading.Event()
    hanging.intercept = lambda _: released.wait(60) and None
    hosts = {dead.name: {**dead.variables, **board.variables}, "stuck": {**local_variables(stuck), **hanging.variables}}
    for name in hosts:
        cluster.add_node(name, gpus=1)
    consent = {"unreachable": ["power_cycle"], "xid_79": ["power_cycle"]}
    faults = {"unreachable": {"persistence": "0s"}}
    site = Site(tmp_path, hosts, cluster.variables, mode="automatic", consent=consent, faults=faults, **NO_FLEET_LIMITS)
    site.set(cooldown="30m")
    site.set("stuck", xids={79: {"action": "power_cycle"}}, bmc_timeout="1s")
    site.sweep()

    dead.power_off()
    # A lab host that is off refuses connections. A real one lets them time out.
    site.hosts[dead.name] |= {"ansible_ssh_common_args": "-F none -o 'ProxyCommand=sleep 5'", "ansible_ssh_timeout": 1}
    site.set()
    site.sweep()
    assert (board.resets, list(site.holds())) == ([], ["no_witness"])

    cluster.set_node_status(dead.name, conditions=[{"type": "Ready", "status": "Unknown"}])
    stuck.xid(79)
    site.sweep("-e", "reboot_wait=0", status=2)
    released.set()
    assert (site.actions(), board.resets, dead.boots) == (["quarantine", "power_cycle"], ["On"], 1)
    assert (site.state(), cluster.closed(dead.name)) == ("under_repair", True)
    assert "did not finish in 1s" in site.record("stuck").attempts[-1].failure
    assert (site.state("stuck"), hanging.resets) == ("awaiting_approval", [])

    dead.wait_up()
    site.hosts[dead.name] |= {**dead.variables, "ansible_ssh_timeout": 10}
    site.set()
    site.sweep("--limit", dead.name)
    assert "Its power_cycle is done" in story(site, dead.name)
