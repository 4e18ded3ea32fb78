import json

import pytest
from typer.testing import CliRunner

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scorecard import stories
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Task
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.outbox import Outbox
from gpufleet.cli import build
from tests.operations.fleet import Fleet

LONG_AGO = 400 * DAY
STAMP = "20250101T000000.000000Z"


def prune(fleet, *arguments, age="1y"):
    arguments = ["prune", "--store", fleet.setting, "--older-than", age, *arguments]
    return CliRunner().invoke(build("prune"), arguments, catch_exceptions=False).stdout


def save_logs(fleet, host, folder):
    folder.mkdir(parents=True)
    (folder / "facts.json").touch()
    fleet.report(host, Task.SAVE_LOGS, detail=str(folder))
    return folder


@pytest.fixture
def fleet(store_setting):
    fleet = Fleet(store_setting, hosts=5, max_quarantined=5, breaker_hosts=9)
    fleet.ago = LONG_AGO
    return fleet


def test_only_what_ended_long_ago_goes(fleet, tmp_path):
    ended, still_open, ended_lately, gone, gone_while_open = fleet.facts
    fleet.fail(*fleet.facts)
    logs = {host: save_logs(fleet, host, tmp_path / "logs" / host / STAMP) for host in fleet.facts}
    (unrecorded := logs[ended].with_name("20240101T000000.000000Z")).mkdir()
    fleet.release(ended)
    fleet.release(gone)
    del fleet.facts[gone], fleet.facts[gone_while_open]
    fleet.ago = 0
    fleet.release(ended_lately)
    fleet.sweep()
    before = fleet.store.events()

    planned = json.loads(prune(fleet, "--check", "--json"))
    assert fleet.store.events() == before
    assert all(folder.exists() for folder in logs.values())

    assert json.loads(prune(fleet, "--json")) == {**planned, "deleted": True}
    assert (planned["incidents"], planned["hosts"]) == (2, [gone])
    assert planned["events"] == len(before) - len(fleet.store.events())
    assert {host for host, folder in logs.items() if not folder.exists()} == {ended, gone}
    assert unrecorded.exists()
    assert fleet.store.events(ended) == fleet.store.events(gone) == []
    for host in (still_open, gone_while_open):
        assert fleet.store.events(host) == [event for event in before if event.host == host]
    assert [s for s in stories(before, 0) if s.host not in (ended, gone)] == stories(fleet.store.events(), 0)
    assert set(fleet.store.records().hosts) == set(fleet.store.memories(logs)) == set(logs) - {gone}
    assert "events       0" in prune(fleet)


def test_an_undelivered_message_and_an_open_review_keep_their_incidents(fleet):
    fleet.fail("node-1", "node-2", "node-3")
    fleet.order(lambda orders: orders.emergency("node-2", "the job"))
    for host in ("node-1", "node-2", "node-3"):
        fleet.release(host)
    outbox = Outbox(fleet.store.location)
    outbox.fill(["request"], lambda event, _: event.host == "node-1", now=0)
    prune(fleet)
    assert {event.host for event in fleet.store.events()} == set(fleet.store.records().hosts) == {"node-1", "node-2"}
    assert len(outbox.waiting()) == 1


def test_news_after_everything_was_pruned_is_still_sent(fleet, receiver):
    fleet.set(notify=receiver.url())
    fleet.fail("node-1", "node-2")
    fleet.release("node-1")
    fleet.release("node-2")
    fleet.deliver()
    prune(fleet)
    assert fleet.store.events() == []
    fleet.ago = 0
    fleet.fail("node-1")
    fleet.deliver()
    assert receiver.titles() == ["node-1 asks for reboot"]


def test_a_recorded_path_that_is_not_saved_logs_is_left_alone(tmp_path):
    fleet = Fleet(str(tmp_path / "store.db"))
    fleet.ago = LONG_AGO
    fleet.fail("node-1")
    home = save_logs(fleet, "node-1", tmp_path / "home")
    (link := tmp_path / "node-1" / STAMP).parent.mkdir()
    link.symlink_to(home)
    fleet.report("node-1", Task.SAVE_LOGS, detail=str(link))
    fleet.release("node-1")
    assert json.loads(prune(fleet, "--json"))["logs_left"] == [str(home), str(link)]
    assert (link / "facts.json").exists()


@pytest.mark.parametrize(("age", "says"), [("6m", "the least is 7d"), ("365", "not a duration"), ("-1y", "not a")])
def test_an_age_that_may_be_a_slip_is_refused(tmp_path, age, says):
    with pytest.raises(InputError, match=says):
        prune(Fleet(str(tmp_path / "store.db")), age=age)


def test_the_open_incident_of_a_host_that_left_long_ago_goes_with_it(fleet):
    fleet.fail("node-1")
    del fleet.facts["node-1"]
    fleet.order(lambda orders: orders.forget("node-1", "deleted"))
    fleet.ago = 0
    fleet.sweep()
    assert json.loads(prune(fleet, "--json"))["hosts"] == ["node-1"]
    assert fleet.store.events("node-1") == []
