"""Policy values as people type them, and the `decide` filter."""

import json
from functools import reduce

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
        ("automatic", "off\r", False),
        ("consent", {"Xid 79": "reboot, restore", "xid-48": []}, {"xid_79": ["reboot", "restore"], "xid_48": []}),
        ("consent", "{xid_79: [reboot]}", {"xid_79": ["reboot"]}),
        ("max_repairs", "[2%,\xa05]", [5, "2%"]),
        ("pool", "training ", "training"),
        ("windows", "Mon,Wed\xa009:00\N{EN DASH}17:00", ["Mon,Wed 09:00-17:00"]),
        ("windows", "[22:00-06:00, 12:00-13:00]", ["22:00-06:00", "12:00-13:00"]),
        ("gpu_resources", "nvidia.com/gpu,amd.com/gpu", ["nvidia.com/gpu", "amd.com/gpu"]),
        ("expected_rdma_ports", "mlx5_0, mlx5_1", ["mlx5_0/1", "mlx5_1/1"]),
        ("peers", "[fd00::1]", ["[fd00::1]"]),
        ("reboot_command", '["systemctl", "reboot"]', "systemctl reboot"),
        ("disk_full_percent", "95%", 95),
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
        ("cooldown", "1.2.3s", "not a duration"),
        ("cooldown", "99999y", "longer than 1,000 years"),
        ("consent", {"xid_79": [], "XID 79": "reboot"}, "one key twice"),
        ("consent", "{xid_79: [reboot}", "cannot be read as one"),
        ("approvers", False, "not a yes or a no"),
        ("zone", False, "unless they are in quotes"),
        ("windows", 1320, "not a window"),
        ("max_repairs", "2%,", "not a limit"),
        ("pool", "training  # all of them", "ends in a comment"),
        ("pool", "a,gpufleet_automatic=false", "runs into another variable"),
        ("pool", "\u201ctraining\u201d", "copied from a document"),
        ("gpu_resources", None, "it is empty"),
        ("gpu_resources", "nvidia.com/gpu,", "empty item"),
        ("gpu_resources", "nvidia.com/gpu amd.com/gpu", "not a list of Kubernetes names"),
        ("speed_floors", {"H100": {"gemm_tflops": 600}}, "no test measures it"),
        ("disk_full_percent", 0.95, "greater than 1"),
        ("rules", {"old": 'probes.gpu.driver == "570"'}, "single quotes"),
        ("rules", {"hot": "gpu.gpus[?temperature > `85`]"}, "names nothing in the evidence"),
        ("rules", {"deep": "(" * 5000 + "probes" + ")" * 5000}, "nested too deeply"),
        ("expected_gpus", float("nan"), "not finite"),
        ("expected_rdma_rate", "inf", "finite number"),
        ("gpu_hour_cost", "1e999", "not finite"),
        ("breaker_hosts", 10**30, "over 1e"),
        ("test_options", reduce(lambda below, _: [below] * 9, range(12), 0), "over 100,000 values"),
        ("test_options", reduce(lambda below, _: {"a": below}, range(20), 0), "over 16 deep"),
        ("pool", "x" * 2**21, "1 MiB"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_value_is_named(name, value, message):
    with pytest.raises(InputError, match=message):
        read_policy({f"gpufleet_{name}": value})


@pytest.mark.parametrize("prefix", ["gpu_fleet_", "GPUFLEET_", "gpuflet_", "gpufleet-", "gpufleet", "\ufeffgpufleet_"])
def test_a_mistyped_prefix_is_not_passed_over(prefix):
    with pytest.raises(InputError, match="Did you mean gpufleet_automatic"):
        read_policy({f"{prefix}automatic": False})


def test_other_roles_variables_are_left_alone():
    assert read_policy({"gpu_fleet_name": "a", "gpu_mode": "mig", "gpu_pool": "a", "mode": 1}) == read_policy({})


def test_a_password_is_taken_as_it_is_and_never_quoted():
    password = " \u201cs3cret # [x]"
    assert read_policy({"gpufleet_bmc_password": password}).bmc_password.get_secret_value() == password
    for variables in ({"gpufleet_store": "postgresql://a:s3cret@db # ours"}, {"gpufleet_bmc_password:s3cret": None}):
        with pytest.raises(InputError) as refused:
            read_policy(variables)
        assert "s3cret" not in str(refused.value)


def test_a_hosts_own_values_are_checked_and_reach_no_other_host():
    own = {"gpufleet_bmc_url": "BMC-1", "gpufleet_rack": 7, "gpufleet_switch": "leaf-1"}
    recorded = {"gpufleet_bmc_url": "https://bmc-1", "gpufleet_rack": "7", "gpufleet_switch": "leaf-1"}
    assert read_policy(own).in_force() == recorded
    assert read_policy({"gpufleet_rack": 7}).in_force() == {"gpufleet_rack": "7"}


def test_a_pool_in_two_spellings_does_not_get_two_repairs():
    with pytest.raises(InputError, match="b: gpufleet_pool is Training, and elsewhere training"):
        agreed({"a": read_policy({"gpufleet_pool": "training"}), "b": read_policy({"gpufleet_pool": "Training"})})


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
