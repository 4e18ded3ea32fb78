"""Policy values as people type them, and the `decide` filter."""

import json

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import agreed, read_policy
from tests.decisions.rig import ONE, Rig
from tests.site import Site


@pytest.mark.parametrize(
    ("name", "typed", "clean"),
    [
        ("mode", " Automatic ", "automatic"),
        ("automatic", "false", False),
        ("automatic", "No", False),
        ("cooldown", "1H 30M", "90m"),
        ("cooldown", "1.5 hours", "90m"),
        ("cooldown", 0, "0s"),
        ("wait_for_idle", "Forever", "forever"),
        ("wait_for_idle", "1d", "24h"),
        ("max_repairs", "2 %", "2%"),
        ("max_repairs", "5", 5),
        ("max_repairs", "2%, 5", [5, "2%"]),
        ("consent", {"XID_79": "Reboot"}, {"xid_79": ["reboot"]}),
        ("consent", {"xid_79": None}, {"xid_79": []}),
        ("consent", None, {}),
        ("pool", 7, "7"),
        ("windows", None, []),
    ],
)
def test_a_value_as_typed_means_the_same(name, typed, clean):
    assert read_policy({f"gpufleet_{name}": typed}) == read_policy({f"gpufleet_{name}": clean})


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("mod", "approve", "Did you mean gpufleet_mode"),
        ("mode", "automatc", "Did you mean automatic"),
        ("mode", True, "gpufleet_mode cannot be True"),
        ("cooldown", 30, "not a duration"),
        ("cooldown", "-5m", "not a duration"),
        ("cooldown", "1:30", "not a duration"),
        ("wait_for_idle", "25h", "longest timed wait is 24h"),
        ("reboot_timeout", "0s", "longer than 0s"),
        ("max_repairs", "101%", "not a limit"),
        ("max_repairs", "2,5%", "not a limit"),
        ("max_repairs", 0.02, "not a limit"),
        ("max_repairs", -1, "not a limit"),
        ("consent", {"xid79": "reboot"}, "Did you mean xid_79"),
        ("consent", {79: "reboot"}, "Did you mean xid_79"),
        ("consent", {"xid_79": "rebot"}, "Did you mean reboot"),
        ("consent", {"xid_79": "rma"}, "only a person"),
        ("consent", ["reboot"], "gpufleet_consent cannot be"),
        ("approvers", {"hardware": "hana"}, "who holds platform and restoration"),
        ("windows", "Mon-Fry 09:00-17:00", "'fry' is not a day"),
        ("windows", "9am-5pm", "not a window"),
        ("windows", "09:00-09:00", "two different times"),
        ("timezone", "CEST", "not a time zone"),
        ("suites", {"repair": "dcmg"}, "Did you mean dcgm"),
    ],
)
def test_a_bad_value_is_named(name, value, message):
    with pytest.raises(InputError, match=message):
        read_policy({f"gpufleet_{name}": value})


def test_hosts_must_agree_on_a_fleet_wide_value():
    with pytest.raises(InputError, match="a and b disagree on gpufleet_max_repairs"):
        agreed({"a": read_policy({}), "b": read_policy({"gpufleet_max_repairs": 3})})


def test_the_filter_decides_in_a_playbook_and_takes_its_own_records_back(tmp_path):
    rig = Rig(1, first_sweep=False)
    rig.fault(79)
    variables = {
        "evidence": {ONE: {"collection": {"at": rig.now, "facts": rig.look(ONE).collection.facts}}},
        "policy": {ONE: {"gpufleet_mode": "approve"}},
        "first": f"{{{{ evidence | gpufleet.repair.decide({{}}, policy, {rig.now}) }}}}",
        "second": f"{{{{ evidence | gpufleet.repair.decide(first.records, policy, {rig.now + 60}) }}}}",
    }
    output = Site(tmp_path, {"controller": {}}).play(
        vars=variables, tasks=[{"ansible.builtin.debug": {"msg": "{{ [first, second] }}"}}]
    )
    first, second = json.JSONDecoder().raw_decode(output.stdout.partition("=> ")[2])[0]["msg"]
    assert first["records"]["hosts"][ONE]["state"] == "awaiting_approval"
    assert [hold["waits_for"] for hold in second["holds"]] == ["hardware"]
    assert ([step["task"] for step in second["steps"]], second["events"]) == (["check_tools", "ask"], [])
