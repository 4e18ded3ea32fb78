"""`gpufleet simulate`."""

import json
import os
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import HostRecord
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import State
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass, Workload
from gpufleet.commands.simulate import simulate
from gpufleet.simulation.engine import Simulation
from gpufleet.simulation.quiet import Demand
from gpufleet.simulation.scenario import Scenario
from gpufleet.simulation.world import Host, Job
from tests.decisions.rig import EVERYTHING
from tests.site import BIN, ROOT

EXAMPLE = """\
fleet: {hosts: 32, gpus_per_host: 8, pools: 2, hosts_per_switch: 8, demand_gpus: 224}
policy: {gpufleet_mode: automatic, gpufleet_consent: {xid_79: [reboot, restore]}}
host_policy: {node-3: {gpufleet_automatic: false}}
until: 12h
events:
  - {at: 0m, host: node-1, workload: batch, for: 3h}
  - {at: 5m, host: node-1, xid: 79, fixed_by: reboot}
  - {at: 9m, host: node-2, fault: rdma_link_down, for: 2m}
  - {at: 4h, host: node-1, approve: reboot}
"""
COURSE = [(300, "node-1", "quarantine"), (10800, "node-1", "reboot"), (13800, "node-1", "restore")]


@pytest.fixture
def run(tmp_path, capsys):
    def run(content, **options):
        file = tmp_path / "scenario.yml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        simulate([file], as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    return run


def course(result):
    return [(action["at"], action["host"], action["action"]) for action in result["actions"]]


def test_the_command_plays_the_example(tmp_path):
    (tmp_path / "example.yml").write_text(EXAMPLE)
    result = json.loads(subprocess.check_output([BIN / "gpufleet", "simulate", tmp_path / "example.yml", "--json"]))
    assert course(result) == COURSE
    assert set(result["states"].values()) == {"eligible"}
    assert (result["capacity"]["healthy_gpus"], result["capacity"]["reservation_ratio"]) == (256, 0.875)
    assert (result["scorecard"]["unavailable_gpu_hours"], result["scorecard"]["unavailable_cost"]) == (30, 60)


def test_two_hosts_of_32_out_for_four_hours(run):
    result = run("""
        fleet: {hosts: 32, demand_gpus: 224}
        policy: {gpufleet_mode: approve}
        until: 4h
        events: [{at: 0m, host: node-1, xid: 79}, {at: 0m, host: node-2, xid: 79}]
    """)
    capacity, card = result["capacity"], result["scorecard"]
    assert (capacity["healthy_gpus"], capacity["spare_gpus"], capacity["reservation_ratio"]) == (240, 16, 224 / 240)
    assert (card["unavailable_gpu_hours"], card["unavailable_cost"]) == (64, 128)


@pytest.mark.parametrize(
    ("fixed_by", "repairs", "state"),
    [
        ("reboot", ["reboot"], "eligible"),
        ("reprovision", ["reboot", "reboot", "reprovision"], "eligible"),
        ("migrate", ["reboot", "reboot", "reprovision", "reprovision", "migrate"], "eligible"),
        ("never", ["reboot", "reboot", "reprovision", "reprovision", "migrate", "migrate"], "awaiting_approval"),
    ],
)
def test_fixed_by(run, fixed_by, repairs, state):
    policy = {"gpufleet_mode": "automatic", "gpufleet_consent": {"xid_79": EVERYTHING}}
    events = [{"at": "0m", "host": "node-1", "xid": 79, "fixed_by": fixed_by}]
    result = run(json.dumps({"fleet": {"hosts": 2}, "policy": policy, "events": events}))
    assert [action for *_, action in course(result) if action not in ("quarantine", "restore")] == repairs
    assert result["states"]["node-1"] == state


def test_a_migrated_host_leaves_its_tries_with_its_old_machine(run):
    policy = {"gpufleet_mode": "automatic", "gpufleet_consent": {"xid_79": EVERYTHING}, "gpufleet_tries": 1}
    events = [{"at": at, "host": "node-1", "xid": 79, "fixed_by": by} for at, by in ((0, "migrate"), ("9h", "reboot"))]
    result = run(json.dumps({"fleet": {"hosts": 2}, "policy": policy, "events": events}))
    assert [action for *_, action in course(result)][-5:] == ["migrate", "restore", "quarantine", "reboot", "restore"]


def test_a_second_fault_in_quarantine_is_noticed_once_it_has_lasted(run):
    result = run("""
        fleet: {hosts: 4}
        policy: {gpufleet_mode: approve}
        until: 1h
        events:
          - {at: 0m, host: node-1, xid: 79}
          - {at: 10m, host: node-1, fault: unreachable}
          - {at: 20m, host: node-1, approve: power_cycle}
    """)
    assert course(result)[1] == (1200, "node-1", "power_cycle")


BOMB = [f"&a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(9)]
SAVED = {
    "CRLF and a BOM": EXAMPLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": EXAMPLE.encode("utf-16"),
    "a heading and blank lines": "# Monday\n\n---\n" + EXAMPLE.replace("\n", "  \n\n"),
    "JSON": json.dumps(yaml.safe_load(EXAMPLE), indent=2),
    "letter case": EXAMPLE.replace("automatic,", "Automatic,").replace("reboot", "REBOOT").replace("node", "Node"),
    "other durations": EXAMPLE.replace("3h", "180 min").replace("5m", "300s").replace("0m,", "0,"),
    "anchors": EXAMPLE.replace("{at: 0m, host: node-1,", "{<<: &one {host: node-1, at: 1h}, at: 0m,"),
    "vaulted secrets": EXAMPLE.replace(
        "policy: {gp", "policy: {gpufleet_notify: !vault x, gpufleet_store: '{{ s }}', gp"
    ),
    "quoted numbers": EXAMPLE.replace("32", "'32'").replace("xid: 79", "xid: '79'"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=list(SAVED))
def test_a_scenario_as_people_save_it(run, content):
    assert course(run(content)) == COURSE


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (EXAMPLE, "", "holds no scenario"),
        ("until: 12h", "until: [", "is not YAML"),
        ("until: 12h", "until: 2030-13-45", "is not YAML"),
        ("until: 12h", "until: 12", "until cannot be 12: it is not a duration"),
        ("until: 12h", "until: 9999d", "longer than 732 days"),
        ("until", "untill", "Did you mean until"),
        ("hosts: 32", "hosts: 9999999", "fleet.hosts cannot be"),
        ("host: node-2", "host: node-33", "no host 'node-33'"),
        ("rdma_link_down", "rdma_down", "Did you mean rdma_link_down"),
        ("gpufleet_mode", "mode", "start with gpufleet_"),
        ("[reboot, restore]", "[rma]", "only a person starts an rma"),
        ("gpufleet_automatic: false", "gpufleet_max_repairs: 9", "disagree on gpufleet_max_repairs"),
        ("until: 12h", "until: 12h\nuntil: 1h", "until is given twice at line 5"),
        ("  - {at: 0m", "\t- {at: 0m", "not tabs"),
        ("until: 12h", "until:\xa012h", "no-break space"),
        ("until: 12h", "until: 22:00", "not a duration"),
        ("workload: batch", "workload: batch, gpus: .nan", "gpus cannot be nan"),
        ("gpufleet_automatic: false", "gpu_fleet_automatic: false", "node-3: .* Did you mean gpufleet_automatic"),
        ("gpufleet_automatic: false", "gpufleet_pool: '{{ rack }}'", "is a template"),
        pytest.param("12h", "[" * 100, "nested over 16 deep", id="nesting"),
        pytest.param("12h", f"[&a0 [x], {', '.join(BOMB)}]", "over 500,000 values", id="aliases"),
        ("xid: 79", "xid: 79, approve: reboot", "exactly one of"),
    ],
)
def test_a_bad_scenario_is_refused_with_its_cause(run, old, new, message):
    with pytest.raises(InputError, match=message):
        run(EXAMPLE.replace(old, new))


@pytest.mark.parametrize(
    ("policy", "interrupted", "pages"), [("cautious", 0, True), ("balanced", 1, True), ("hands-off", 1, False)]
)
def test_each_shipped_policy_replays_a_trace(run, tmp_path, policy, interrupted, pages):
    kind = {"Level": "Hardware Failure", "Class": "GPU", "Desc": "GPU lost"}
    entries = [
        {"node_id": "a", "event_time": day, "event_type": event, "fault_type": kind}
        for day, event in ((0.5, "fault_start"), (0.55, "fault_end"))
    ]
    (trace := tmp_path / "trace.json").write_text(json.dumps(entries))
    card = run((ROOT / f"policies/{policy}.yml").read_text(), trace=trace)["scorecard"]
    assert (card["incidents"], card["jobs_interrupted"], card["pages"] > 0) == (1, interrupted, pages)


@pytest.mark.parametrize(("text", "message"), [("[]", "no events"), ("{", "not JSON"), ("[{}]", "event 1 node_id")])
def test_a_bad_trace_is_refused(run, tmp_path, text, message):
    (trace := tmp_path / "trace.json").write_text(text)
    with pytest.raises(InputError, match=message):
        run("gpufleet_mode: approve", trace=trace)


def test_a_policy_file_without_a_policy_is_not_the_default_policy(run, tmp_path):
    (policy := tmp_path / "policy.yml").write_text("all: {vars: {gpufleet_mode: automatic}}")
    with pytest.raises(InputError, match="holds no policy"):
        run(EXAMPLE, policy=policy)


@given(st.integers(1, 40), st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0, 2, 8]), st.booleans())))
@settings(max_examples=40)
def test_demand_fills_the_hosts_in_service_from_the_last_one_down(gpus, changes):
    hosts = {name: Host(name, 8) for name in "abcd"}
    records = {name: HostRecord(name, gpus=8) for name in hosts}
    (demand := Demand(gpus, hosts, records)).pack(hosts)
    for number, job, serving in changes:
        name = "abcd"[number]
        hosts[name].jobs = [Job(Workload("1", "job", WorkClass.BATCH, "", job), 0)] if job else []
        records[name].state = State.ELIGIBLE if serving else State.QUARANTINED
        demand.pack([name])
        left = gpus - sum(job.workload.gpus for host in hosts.values() for job in host.jobs)
        for record in (records[name] for name in "dcba" if not hosts[name].jobs):
            assert record.used_gpus == (min(max(0, left), 8) if record.state is State.ELIGIBLE else 0)
            left -= record.used_gpus


one_of = st.sampled_from
FAULTS = ["rdma_link_down", "gpu_missing", "unreachable", "gpu_thermal", "pcie_error"]
minutes = one_of([0, 1, 3, 8, 14, 25, 45, 70, 130]).map("{}m".format)
cures = {"fixed_by": one_of(["reboot", "reprovision", "never"]), "for": minutes}
happenings = st.one_of(
    st.fixed_dictionaries({"xid": one_of([79, 48, 94])}, optional=cures),
    st.fixed_dictionaries({"fault": one_of(FAULTS)}, optional=cures),
    st.fixed_dictionaries({"workload": one_of(["batch", "checkpointable", "inference"])}, optional={"for": minutes}),
    st.fixed_dictionaries({"approve": one_of(["reboot", "restore", "interrupt", "quarantine"])}),
)
events = st.builds(
    lambda at, host, what: {"at": at, "host": f"node-{host}", **what}, minutes, st.integers(1, 4), happenings
)
policies = st.fixed_dictionaries(
    {
        "gpufleet_mode": st.just("automatic"),
        "gpufleet_consent": one_of([EVERYTHING, ["reboot"]]).map(
            lambda c: dict.fromkeys(["xid_79", "xid_48", *FAULTS], c)
        ),
        "gpufleet_wait_for_idle": minutes,
        "gpufleet_max_quarantined": one_of([4, 2, 1]),
        "gpufleet_breaker_hosts": one_of([4, 2]),
    },
    optional={"gpufleet_windows": st.just("01:00-02:00"), "gpufleet_probation": st.just("20m")},
)


@settings(max_examples=int(os.environ.get("GPUFLEET_EXAMPLES", 25)))
@given(policies, st.lists(events, min_size=4, max_size=9), one_of([None, "20m"]), one_of([0, 4]), one_of([0, 2]))
def test_skipping_gives_the_same_actions_as_sweeping_every_minute(policy, events, answer, switch, demand):
    fleet = {"hosts": 4, "gpus_per_host": 1, "hosts_per_switch": switch, "demand_gpus": demand}
    scenario = Scenario(
        fleet=fleet, policy=policy, times={"answer": answer} if answer else {}, until="4h", events=events
    )
    quick, plain = (Simulation(scenario, skipping).run() for skipping in (True, False))
    assert (quick["actions"], quick["states"]) == (plain["actions"], plain["states"])
