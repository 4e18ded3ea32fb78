"""The map and the playbook, on what a real sweep stored."""

import json

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.digest import Digest
from gpufleet.standin.fleet import local_variables
from gpufleet.standin.host import StandinHost
from gpufleet.standin.scheduler import StandinScheduler
from tests.reports.rig import Page, as_json, gpufleet
from tests.site import Site

TEMPLATE = "{{ 7*191 }}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Eight jobs share two time-sliced GPUs, and one RDMA port is down."""
    folder = tmp_path_factory.mktemp("site")
    host, scheduler = StandinHost.create(folder / "node-1", ports=4), StandinScheduler.create(folder / "s", ["node-1"])
    policy = {"rack": "r7", "pool": "training", "expected_rdma_ports": 4, "scheduler_command": scheduler.command}
    site = Site(folder, {"node-1": local_variables(host)}, scheduler="command", **policy)
    site.host = host
    for job in range(8):
        scheduler.submit(str(job), "node-1", gpus=0.25, owner="vision" if job else TEMPLATE)
        site.host.start_process(gpus=[job // 4], job=str(job))
    site.host.set_port(3, state="DOWN")
    site.sweep()
    return site


def test_time_sliced_gpus_count_once(site):
    (sample,) = site.store.events(kinds=["capacity"])
    card = Digest(site.store, sample.at + 3600).scorecard
    assert (card["reserved_gpu_hours"], card["active_gpu_hours"], card["useful_gpu_hours"]) == (2, 2, 2)


def test_the_map_has_devices_dependencies_storage_owners_and_fitness(site):
    (host,) = as_json(site.store, "map")["hosts"]
    assert [gpu["serial"] for gpu in host["gpus"]] == [site.host.gpu(n)["serial"] for n in range(8)]
    assert (host["pool"], host["dependencies"], host["owners"]) == ("training", ["rack:r7"], ["vision", TEMPLATE])
    assert "/" in [disk["path"] for disk in host["storage"]]
    assert (host["reserved_gpus"], len(host["processes"])) == (2, 8)
    assert "batch" in host["fit_for"]
    assert "distributed" not in host["fit_for"]
    query = "hosts[?contains(owners, 'vision')].ports[] | [?faults].name"
    assert json.loads(gpufleet(site.store, "map", "--query", query)) == ["mlx5_3/1"]
    printed = gpufleet(site.store, "map", "node-1")
    assert site.host.gpu(7)["uuid"] in printed
    assert "rdma_link_down" in printed


def test_the_playbook_writes_files_and_hands_its_figures_to_awx(site):
    site.gpufleet("pause", "-m", TEMPLATE)
    site.env["ANSIBLE_SHOW_CUSTOM_STATS"] = "true"
    site.playbook("report", "--check", "-e", "report_html=fleet.html")
    assert not (site.folder / "fleet.html").exists()
    printed = site.playbook("report", "-e", "report_html=fleet.html", "-e", "report_since=1d").stdout
    stats = json.loads(printed.partition("RUN: ")[2])["fleet_report"]
    assert (stats["capacity"]["total_gpus"], stats["hosts_by_state"]) == (8, {"suspect": 1})
    assert stats["until"] - stats["since"] == 86400
    assert TEMPLATE in printed
    assert TEMPLATE not in json.dumps(stats)
    assert "node-1" in Page((site.folder / "fleet.html").read_text()).text


def test_the_filter_takes_what_explain_prints(site):
    events = "(lookup('pipe', 'gpufleet explain node-1 --all --json -i inventory.json') | from_json).events"
    check = f"({events} | gpufleet.repair.scorecard(now().timestamp(), gpu_hour_cost=2)).incidents == 0"
    assert "All assertions passed" in site.play(tasks=[{"ansible.builtin.assert": {"that": check}}]).stdout
