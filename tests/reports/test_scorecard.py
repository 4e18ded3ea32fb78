import csv
import io
import json

import pytest
from ansible.errors import AnsibleFilterError

from ansible_collections.gpufleet.repair.plugins.filter.scorecard import scorecard_filter
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import to_json
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.orders import Person
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Event
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scorecard import scorecard
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, HOUR, MINUTE
from ansible_collections.gpufleet.repair.plugins.plugin_utils.people import give_order
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.digest import Digest
from tests.reports.rig import UNATTENDED, Page, Past, as_json, gpufleet, metrics


def once(minutes):
    return {"count": 1, "median": minutes * MINUTE, "max": minutes * MINUTE}


@pytest.fixture(scope="module")
def sliced(tmp_path_factory):
    """Eight GPUs, each time-sliced among four jobs that never end.

    Minute 60: Xid 79, and the request to reboot. 120: the wait runs out and the jobs are stopped. 140: the reboot is
    approved. 150: the host is back. 165: its tests pass. 195: the observation ends, and it is restored.
    """
    jobs = [{"at": "0m", "host": "node-1", "workload": "batch", "gpus": 0.25}] * 32
    return Past(
        tmp_path_factory.mktemp("sliced"),
        until="4h",
        skipping=False,
        fleet={"hosts": 2},
        policy={
            "gpufleet_mode": "automatic",
            "gpufleet_consent": {"xid_79": ["interrupt", "restore"]},
            "gpufleet_wait_for_idle": "1h",
            "gpufleet_gpu_hour_cost": 3,
        },
        times={"repair": "10m", "validation": "15m"},
        events=[
            *jobs,
            {"at": "60m", "host": "node-1", "xid": 79, "fixed_by": "reboot"},
            {"at": "140m", "host": "node-1", "approve": "reboot"},
        ],
    )


def test_a_scripted_incident_costs_what_arithmetic_says(sliced):
    card = scorecard_filter(json.loads(to_json(sliced.events)), sliced.end, 3)
    # Samples are five minutes apart, and the one at minute 120 is taken before the jobs stop.
    assert card.pop("reserved_gpu_hours") == pytest.approx(8 * 125 / 60)
    assert card == {
        "incidents": 1,
        "open_incidents": 0,
        "seconds_to_quarantine": once(0),
        "seconds_evacuating": once(60),
        "seconds_awaiting_approval": once(140 - 60),
        "seconds_under_repair": once(10),
        "seconds_validating": once(15 + 30),
        "repairs": {"reboot": 1},
        "pages": 1,
        "jobs_placed_after_signal": 0,
        "jobs_interrupted": 32,
        "lost_gpu_hours": 8 * 2,
        "unavailable_gpu_hours": 8 * (195 - 60) / 60,
        "unavailable_cost": 18 * 3,
        "recurrences": 0,
        "false_positives": 0,
        "testing_gpu_hours": 8 * 15 / 60,
        "faults_caught_by_tests": 0,
        "active_gpu_hours": 0,
        "useful_gpu_hours": 0,
    }


def test_every_format_has_the_same_figures(sliced):
    report = as_json(sliced.store, "report")
    assert report["scorecard"]["unavailable_cost"] == report["incidents"][0]["scorecard"]["unavailable_cost"] == 54
    fleet, incident = csv.DictReader(io.StringIO(gpufleet(sliced.store, "report", "--csv", "-")))
    assert (fleet["row"], incident["host"]) == ("fleet", "node-1")
    for row in (fleet, incident):
        cells = ("unavailable_cost", "seconds_evacuating_median", "repairs_reboot", "testing_gpu_hours")
        assert [float(row[name]) for name in cells] == [54, 3600, 1, 2]
    assert "Unavailable, cost 54.0" in " ".join(gpufleet(sliced.store, "report").split())
    page = Page(gpufleet(sliced.store, "report", "--html", "-"))
    assert "1 incident took 18 GPU-hours out of service." in page.text
    phases = ("evacuating: 1h", "awaiting approval: 20m", "under repair: 10m", "validating: 45m")
    assert {("title", phase) for phase in phases} <= page.attributes
    assert metrics(sliced.store)["day_unavailable_gpu_seconds",] == 18 * HOUR
    assert Digest(sliced.store, sliced.end).availability == 1 - 18 / (16 * 4)


@pytest.mark.parametrize("minute", [30, 90, 120, 145, 170, 200])
def test_two_periods_add_up_to_the_whole(sliced, minute):
    cut = sliced.start + minute * MINUTE
    whole, later = (scorecard(sliced.events, sliced.end, 3, since) for since in (sliced.start, cut))
    earlier = scorecard([event for event in sliced.events if event.at < cut], cut, 3)
    for name in (*(name for name in whole if name.endswith("_hours")), "jobs_interrupted", "pages"):
        assert earlier[name] + later[name] == pytest.approx(whole[name]), name


def test_two_hosts_of_thirty_two_out_for_four_hours(tmp_path):
    faults = [{"at": "1h", "host": host, "xid": 79} for host in ("node-1", "node-2")]
    fleet, policy = {"hosts": 32, "demand_gpus": 224}, {"gpufleet_mode": "approve", "gpufleet_gpu_hour_cost": 2}
    past = Past(tmp_path, until="5h", fleet=fleet, policy=policy, events=faults)
    report = Digest(past.store, past.end).headline()
    assert (report["capacity"]["healthy_gpus"], report["capacity"]["spare_gpus"]) == (240, 16)
    assert report["capacity"]["reservation_ratio"] == pytest.approx(0.933, abs=0.0005)
    assert (report["scorecard"]["unavailable_gpu_hours"], report["scorecard"]["unavailable_cost"]) == (64, 128)
    now = metrics(past.store)
    assert [now[name, ""] for name in ("gpus", "gpus_healthy", "gpus_reserved")] == [256, 240, 224]
    assert (now["hosts", "", "awaiting_approval"], now["requests", "reboot"]) == (2, 2)
    assert now["oldest_request_timestamp_seconds", "reboot"] == past.start + HOUR


def test_a_fleet_that_is_only_observed_does_not_pass_for_a_healthy_one(tmp_path):
    past = Past(tmp_path, until="10m", fleet={"hosts": 2}, events=[{"at": "5m", "host": "node-1", "xid": 79}])
    report = as_json(past.store, "report")
    assert report["scorecard"]["incidents"] == 0
    assert report["notices"] == ["1 of 2 hosts should be in quarantine, and still take work."]


@pytest.fixture
def month(tmp_path):
    """node-1 has waited since day 1. node-2 fails on days 2, 22 and 27, and node-3 waits from day 3 to day 29."""
    events = [
        {"at": f"{day}d", "host": f"node-{host}", "xid": 79, "fixed_by": "reboot"}
        for host, day in ((1, 1), (2, 2), (3, 3), (2, 22), (2, 27))
    ]
    events.append({"at": "29d", "host": "node-3", "approve": "reboot"})
    asks = {"gpufleet_consent": {"xid_79": ["restore"]}}
    policy = {**UNATTENDED, "gpufleet_max_quarantined": 4}
    hosts = {"node-1": asks, "node-3": asks}
    return Past(tmp_path, until="30d", fleet={"hosts": 4}, policy=policy, host_policy=hosts, events=events)


@pytest.mark.parametrize("days", [0.5, 2, 4, 9, 29.5])
def test_reading_only_a_period_gives_what_the_whole_log_gives(month, days):
    since = month.end - days * DAY
    card = Digest(month.store, month.end, since).scorecard
    assert card == scorecard(month.events, month.end, 2, since)
    assert card["unavailable_gpu_hours"] >= 8 * 24 * min(days, 29)


def test_a_host_that_keeps_failing_is_named_with_its_gpu(month):
    report = as_json(month.store, "report")
    assert report["scorecard"]["recurrences"] == 1
    (host,), (gpu,) = report["repeat_offenders"].values()
    assert (host["name"], host["quarantines"], host["faults"]) == ("node-2", 3, ["gpu_off_bus"])
    assert (gpu["name"], gpu["hosts"]) == (month.store.memories(["node-2"])["node-2"].gpus[0].serial, ["node-2"])


@pytest.mark.parametrize("since", [None, 100 * DAY], ids=["all", "100d"])
def test_a_long_period_names_the_same_offenders(month, since):
    week = Digest(month.store, month.end, month.end - 7 * DAY).offenders
    assert Digest(month.store, month.end, since and month.end - since).offenders == week
    assert week["gpus"]


def test_a_false_positive_and_a_quarantine_by_hand_are_held_against_no_host(tmp_path):
    events = [{"at": at, "host": "node-1", "xid": 79, "fixed_by": "reboot"} for at in ("0m", "179m")]
    events.append({"at": "0m", "host": "node-2", "xid": 79, "fixed_by": "reboot"})
    policy = {**UNATTENDED, "gpufleet_consent": {"xid_79": ["restore"]}}
    past = Past(tmp_path, until="3h", fleet={"hosts": 2}, policy=policy, times={"answer": "5m"}, events=events)
    give_order(past.store, Person("root"), lambda orders: orders.release("node-1", "a test", false_positive=True))
    give_order(past.store, Person("root"), lambda orders: orders.quarantine("node-2", "new cables"))
    report = as_json(past.store, "report")
    assert [report["scorecard"][name] for name in ("incidents", "false_positives", "recurrences")] == [4, 1, 0]
    assert report["repeat_offenders"] == {"hosts": [], "gpus": []}


def test_a_host_that_fails_again_before_its_incident_closes_is_open_again():
    moves = ((0, "suspect"), (0, "quarantined"), (1, "restored"), (2, "quarantined"))
    events = [Event(hour * HOUR, "state", "", "a", 1, data={"state": state, "gpus": 8}) for hour, state in moves]
    card = scorecard(events, 5 * HOUR, 2)
    assert (card["open_incidents"], card["recurrences"], card["unavailable_gpu_hours"]) == (1, 1, 8 * (1 + 3))


def test_a_fleet_that_nobody_swept_is_not_known_to_have_worked():
    sample = Event(0, "capacity", "", data={"total": 8, "healthy": 8, "reserved": 6, "active": 4})
    card = scorecard([sample], 30 * DAY, 2)
    assert (card["reserved_gpu_hours"], card["active_gpu_hours"]) == (6 * 24, 4 * 24)


@pytest.mark.parametrize("events", ["text", [{"at": 0}], [{"at": 0, "kind": "request", "summary": ""}]])
def test_the_filter_refuses_what_is_not_an_event_log(events):
    with pytest.raises(AnsibleFilterError, match="event"):
        scorecard_filter(events, 60, 2)
