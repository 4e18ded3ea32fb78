"""Jobs that each see a slice of the fleet, and share only a PostgreSQL store."""

import json

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import give_order
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from tests.awx.jobs import Job, sliced_sweep
from tests.lab.postgres import PASSWORD
from tests.lab.processes import wait_for
from tests.site import Site

pytestmark = pytest.mark.lab


def test_correlation_the_breaker_and_the_quarantine_limit_count_every_slice(tmp_path, postgres_url):
    """Each slice has one host of the switch, and three faults in all: too few for any of the three rules."""
    site = Site.standin(
        tmp_path, 6, store=postgres_url, mode="approve", shared_hosts=2, breaker_hosts=4, max_quarantined=5
    )
    for name in ("node-1", "node-2"):
        site.set(name, switch="leaf-1", expected_rdma_ports=2, faults={"rdma_link_down": {"persistence": "0s"}})
        site.hardware[name].set_port(0, state="DOWN")
    for name in ("node-3", "node-4", "node-5", "node-6"):
        site.hardware[name].xid(79, text="{{ 6 * 7 }}")

    jobs = sliced_sweep(site)

    fleet = site.store.records().fleet
    assert [(shared.domain, shared.hosts) for shared in fleet.shared] == [("switch:leaf-1", ["node-1", "node-2"])]
    assert fleet.breaker.reason.startswith("4 hosts")
    assert sum(map(site.scheduler.closed, site.hosts)) == 5
    standing = max((job.artifacts["fleet_standing"] for job in jobs), key=lambda each: each["hosts"])
    assert (standing["hosts"], standing["breaker_open"], standing["shared_incidents"]) == (6, True, 1)
    assert "6 * 7" not in json.dumps([job.artifacts for job in jobs])
    assert PASSWORD not in json.dumps([job.events for job in jobs])


def test_an_approved_repair_keeps_its_slot_and_runs_once_when_its_worker_is_killed(tmp_path, postgres_url):
    approvers = dict.fromkeys(("platform", "hardware", "restoration"), "on-call")
    site = Site.standin(tmp_path, 2, store=postgres_url, mode="approve", max_repairs=1, approvers=approvers)
    reboots = tmp_path / "reboots"
    site.host.add_command("shutdown", f"echo sent >> '{reboots}'")  # It stays up until the test says so.
    for host in site.hardware.values():
        host.xid(79)
    sliced_sweep(site)
    assert (site.requests("node-1"), site.requests("node-2")) == (["reboot"], ["reboot"])

    answer = {"approval_host": "node-1", "approval_action": "reboot", "approval_answer": "approve"}
    Job(site, "approve", user="on-call", approval_note="{{ 6 * 7 }}", **answer).wait()
    assert [event.summary for event in site.store.events(kinds=["answer"])] == ["on-call approved reboot: {{ 6 * 7 }}"]

    first = Job(site, "sweep", ["node-1"])
    try:
        wait_for(lambda: reboots.exists() or not first.running, "the reboot", timeout=600)
    finally:
        first.kill()
    first.wait("error")
    assert site.state("node-1") == "under_repair"

    give_order(Store(postgres_url), Person("on-call"), lambda orders: orders.answer("node-2", None, True))
    Job(site, "sweep", ["node-2"]).wait()
    assert "node-1 goes first" in site.holds("node-2")["slot"]
    assert site.hardware["node-2"].boots == 0

    site.host.boot()
    Job(site, "sweep", ["node-1"]).wait()
    assert site.requests("node-1") == ["restore"]
    assert reboots.read_text() == "sent\n"
    assert site.scheduler.closed("node-1")
    assert list(tmp_path.glob("logs/node-1/*/facts.json"))


def test_a_slow_host_is_judged_by_the_median_of_another_slice(tmp_path, postgres_url):
    hardware = {f"node-{n}": StandinHost.create(tmp_path / f"node-{n}", gpus=1) for n in range(1, 5)}
    site = Site(tmp_path, {name: local_variables(host) for name, host in hardware.items()}, store=postgres_url)
    hardware["node-4"].set_gpu(0, speed=0.92)

    Job(site, "preflight", ["node-1", "node-2", "node-3"], gpufleet_hosts="all").wait()
    slow = Job(site, "preflight", ["node-4"], gpufleet_hosts="all").wait("failed")

    assert "the fleet median" in slow.output
