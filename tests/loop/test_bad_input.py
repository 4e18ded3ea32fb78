"""One clear message, no traceback, and nothing changed."""

import pytest

from tests.site import Site

CASES = {
    "a misspelt variable": (
        {"gpufleet_cooldwn": "30m"},
        "gpufleet_cooldwn is not a gpufleet variable. Did you mean gpufleet_cooldown?",
    ),
    "a missing kubeconfig": ({"gpufleet_scheduler": "kubernetes", "gpufleet_kubeconfig": "nowhere"}, "nowhere"),
    "hosts that disagree": ({"gpufleet_max_repairs": 5}, "node-1 and node-2 disagree on gpufleet_max_repairs"),
    "an undefined template": ({"gpufleet_pool": "{{ rack_pool }}"}, "gpufleet_pool cannot be evaluated"),
}


@pytest.mark.parametrize(("variables", "message"), CASES.values(), ids=list(CASES))
def test_a_mistake_on_any_host_stops_the_command(tmp_path, variables, message):
    site = Site.standin(tmp_path, mode="approve")
    site.host.xid(79)
    site.hosts["node-2"].update(variables)
    site.set()

    refused = site.gpufleet("sweep", "--json", status=2)

    assert refused.stdout == ""
    (line,) = refused.stderr.splitlines()
    assert message in line
    assert site.scheduler.journal == []
    assert not (tmp_path / "store").exists()


def test_a_line_that_ansible_passes_over_stops_the_sweep_before_any_change(tmp_path):
    """Ansible's main process reads the second host's file only when it comes to probe it."""
    site = Site.standin(tmp_path, mode="approve")
    site.host.xid(79)
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/node-2.yml").write_text("gpufleet_automatic: false\ngpufleet_automatic: true\n")
    assert "duplicate mapping key 'gpufleet_automatic'" in site.gpufleet("sweep", status=2).stderr
    assert site.scheduler.journal == []


def test_the_playbook_fails_once_however_many_hosts_have_the_mistake(tmp_path):
    site = Site.standin(tmp_path, mode="aprove")
    said = site.sweep(status=2).stdout
    assert said.count("fatal:") == 1
    assert "Did you mean approve?" in said


def test_an_empty_inventory_is_not_a_healthy_fleet(tmp_path):
    site = Site(tmp_path, {})
    assert "The inventory has no host" in site.sweep(status=2).stdout
    assert "The inventory has no host" in site.gpufleet("sweep", status=2).stderr


def test_a_limit_that_matches_nothing_is_bad_input(site):
    assert "no hosts to target" in site.gpufleet("sweep", "-l", "nobody", status=2).stderr


def test_commands_name_a_missing_store_host_or_request(site):
    assert "Run a sweep first" in site.gpufleet("status", status=2).stderr
    site.sweep()
    assert "Did you mean node-1?" in site.gpufleet("explain", "node1", status=2).stderr
    assert site.gpufleet("approve", "node-1", status=3).stderr == "gpufleet: node-1 has no open request.\n"
    site.scheduler.stop_answering()
    assert "nothing is done without the scheduler" in site.gpufleet("sweep", status=1).stderr
