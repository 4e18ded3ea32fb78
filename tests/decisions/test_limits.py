"""What holds a repair back whatever its permission: slots, the cap, windows, shared causes, the breaker and room."""

from datetime import datetime

import pytest

from tests.decisions.rig import EVERYTHING, ONE, Rig

ANYTHING = dict.fromkeys(("xid_79", "rdma_link_down", "driver_mismatch", "gpu_missing", "unreachable"), EVERYTHING)


def nodes(*numbers):
    return [f"node-{number}" for number in numbers]


def fleet(hosts, **policy):
    return Rig(hosts, gpus=1, consent=ANYTHING, **policy)


def being(rig, state):
    return [host for host in rig.machines if rig.state(host) == state]


@pytest.mark.parametrize("sliced", [False, True], ids=["one pass", "a pass for each host"])
@pytest.mark.parametrize(
    ("hosts", "policy", "at_once"),
    [
        (10, {}, 1),
        (149, {}, 2),
        (150, {}, 3),
        (150, {"max_repairs": ["2%", 2]}, 2),
        (100, {"max_repairs": ["2%", 5]}, 2),
        (10, {"max_repairs": 4}, 4),
        (10, {"max_repairs": 0}, 0),
        (10, {"max_repairs": 4, "pool": "training"}, 1),
        (10, {"max_repairs": 4, "pool": "training", "max_pool_repairs": 2}, 2),
        (10, {"max_repairs": 4, "pool": "training", "host_policy": {"node-5": {"pool": "serving"}}}, 2),
    ],
)
def test_repairs_at_once(hosts, policy, at_once, sliced):
    rig = fleet(hosts, max_quarantined="100%", breaker_hosts=9, **policy)
    rig.fault(79, *nodes(1, 2, 3, 4, 5))
    for part in [[host] for host in nodes(1, 2, 3, 4, 5)] if sliced else [[]]:
        rig.sweep(*part)
    assert len(being(rig, "under_repair")) == at_once


def test_a_share_is_of_the_hosts_that_have_gpus_and_are_still_swept():
    rig = fleet(30, max_repairs="20%", max_quarantined="100%", first_sweep=False)
    for host in nodes(*range(11, 21)):
        rig.machines[host].gpus = 0
        rig.fault("kernel_stall", host)
    rig.sweep()
    rig.wait("25h")
    rig.fault(79, *nodes(1, 2, 3))
    rig.sweep(*nodes(*range(1, 21)))
    assert len(being(rig, "under_repair")) == 2


def test_a_host_that_never_comes_back_frees_its_slot_at_the_timeout_even_unswept():
    rig = fleet(10)
    rig.fault(79, *nodes(1, 2))
    rig.sweep()
    rig.machine.dead = True
    for _ in range(6):
        rig.wait("5m")
        rig.sweep("node-2")
    assert rig.minutes("reboot", "node-2") == [20]


@pytest.mark.parametrize(("hosts", "policy", "cap"), [(10, {}, 2), (39, {}, 3), (39, {"max_quarantined": 1}, 1)])
def test_the_cap_takes_the_worst_first_and_the_rest_share_one_page(hosts, policy, cap):
    rig = fleet(hosts, mode="approve", breaker_hosts=9, **policy)
    rig.fault("rdma_link_flapping", *nodes(1, 2, 3, 4))
    rig.fault(79, "node-5")
    rig.run("30m")
    assert sorted(being(rig, "awaiting_approval")) == nodes(*range(1, cap), 5)
    assert rig.pages() == ["cap"]
    rig.approve("quarantine", "node-4")
    assert len(being(rig.run("5m"), "awaiting_approval")) == cap + 1


def test_the_cap_holds_across_slices_and_frees_as_hosts_return():
    rig = fleet(10, breaker_hosts=9)
    rig.fault(79, *nodes(1, 2, 3))
    for host in nodes(1, 2, 3):
        rig.sweep(host)
    assert being(rig, "suspect") == ["node-3"]
    assert rig.run("3h").actions("node-3") == ["quarantine", "reboot", "restore"]


def test_the_cap_also_holds_for_a_host_on_probation():
    rig = fleet(10, max_quarantined=1, probation="1d", host_policy={"node-2": {"automatic": False}})
    rig.fault(79)
    rig.run("1h").fault(79, "node-2")
    rig.run("5m").fault(79)
    assert (rig.run("5m").requests(), rig.machine.closed) == (["quarantine"], False)


@pytest.mark.parametrize(
    ("windows", "timezone", "fault", "reboot"),
    [
        ("Mon-Fri 09:00-17:00", "UTC", "2030-01-07T16:59Z", "2030-01-07T16:59Z"),
        ("Mon-Fri 09:00-17:00", "UTC", "2030-01-11T17:00Z", "2030-01-14T09:00Z"),
        ("Mon-Fri 09:00-17:00", "Asia/Tokyo", "2030-01-06T23:00Z", "2030-01-07T00:00Z"),
        ("Fri 22:00-06:00", "UTC", "2030-01-12T05:00Z", "2030-01-12T05:00Z"),
        ("Fri 22:00-06:00", "UTC", "2030-01-12T06:00Z", "2030-01-18T22:00Z"),
        ("Sat-Mon 9:00 - 24:00", "UTC", "2030-01-07T23:59Z", "2030-01-07T23:59Z"),
        (["tue, THURSDAY 10:00-11:00", "Wed 08:00-09:00"], "UTC", "2030-01-08T12:00Z", "2030-01-09T08:00Z"),
        ("Sun 09:00-17:00", "Europe/Berlin", "2030-03-30T12:00Z", "2030-03-31T07:00Z"),
        ("Sun 09:00-17:00", "Europe/Berlin", "2030-10-26T12:00Z", "2030-10-27T08:00Z"),
        ("Sun 02:30-05:00", "America/New_York", "2030-03-09T12:00Z", "2030-03-10T07:30Z"),
    ],
)
def test_a_repair_waits_for_its_window_and_quarantine_does_not(windows, timezone, fault, reboot):
    rig = fleet(2, windows=windows, timezone=timezone, now=datetime.fromisoformat(fault).timestamp())
    rig.fault(79)
    rig.sweep()
    assert rig.machine.closed
    if "window" in rig.holds():
        rig.now = rig.holds()["window"].until
        rig.sweep()
    assert rig.record().attempts[0].started_at == datetime.fromisoformat(reboot).timestamp()


def test_work_is_not_interrupted_outside_a_window():
    rig = fleet(2, windows="Mon 09:00-17:00")
    rig.job()
    rig.fault(79)
    assert rig.run("10h", every="30m").minutes("interrupt") == [9 * 60]


def under_two_switches(**policy):
    switches = {f"node-{n}": {"switch": f"leaf-{n // 9}"} for n in range(1, 11)}
    return fleet(10, host_policy=switches, max_quarantined="100%", **policy)


def test_a_failed_switch_is_one_incident_that_holds_only_its_hosts():
    rig, leaf = under_two_switches(), nodes(*range(1, 9))
    rig.fault("rdma_link_down", *leaf, cure="never")
    rig.fault(79, "node-10")
    rig.run("1h")
    assert (rig.pages(), rig.logged("request"), rig.repairs(None)) == (["shared"], [], ["reboot"])
    assert "8 hosts with rdma_link_down have switch leaf-0 in common" in rig.holds()["shared"].reason
    rig.mend(*leaf)
    rig.run("75m")
    assert (len(being(rig, "eligible")), rig.repairs(None), rig.records.fleet.shared) == (10, ["reboot"], [])


@pytest.mark.parametrize(
    ("fault", "hosts", "apart", "shared"),
    [
        ("rdma_link_down", (1, 2, 3), "7m", True),
        ("rdma_link_down", (1, 2, 3), "8m", False),
        ("rdma_link_down", (1, 2), "0", False),
        ("rdma_link_down", (1, 2, 9), "0", False),
        ("gpu_missing", (1, 2, 3), "0", False),
    ],
)
def test_what_makes_an_incident_shared(fault, hosts, apart, shared):
    rig = under_two_switches(mode="approve")
    for host in nodes(*hosts):
        rig.fault(fault, host)
        rig.sweep(host)
        rig.wait(apart)
    assert bool(rig.records.fleet.shared) == shared


def test_work_under_a_failed_switch_is_not_interrupted():
    rig = under_two_switches(wait_for_idle="0")
    rig.job()
    rig.fault("rdma_link_down", *nodes(1, 2, 3))
    assert rig.run("20m").actions() == ["quarantine"]


def test_hosts_are_repaired_singly_once_a_person_rules_the_dependency_out():
    rig = under_two_switches()
    rig.fault("rdma_link_down", *nodes(1, 2, 3))
    rig.run("20m").order("dismiss", "switch:leaf-0", "the switch is fine")
    assert rig.run("20m").repairs(None) == ["reboot"] * 3


def test_a_driver_rollout_opens_the_breaker_and_is_named():
    rig = fleet(12)
    for host in nodes(*range(1, 7)):
        rig.machines[host].driver = "580.65.06"
        rig.fault("driver_mismatch", host)
    assert rig.run("1h").repairs(None) == []
    assert "driver library changed from 570.148.08 to 580.65.06" in rig.records.fleet.breaker.reason


@pytest.mark.parametrize(
    ("hosts", "faulty", "apart", "opens"),
    [(8, 3, "0", False), (8, 4, "5m", True), (8, 4, "301s", False), (2001, 4, "0", False), (2001, 5, "0", True)],
)
def test_the_breaker_counts_across_restarts_and_slices(hosts, faulty, apart, opens):
    rig = fleet(hosts, mode="approve")
    for host in nodes(*range(1, faulty + 1)):
        rig.fault(79, host)
        rig.sweep(host)
        rig.wait(apart)
    assert bool(rig.records.fleet.breaker) == opens


def test_an_open_breaker_stops_what_is_unattended_and_a_reset_acts_on_present_health_only():
    rig = fleet(8, max_quarantined="100%", wait_for_idle="0")
    rig.job("node-4")
    rig.fault("gpu_missing", *nodes(1, 2, 3, 4))
    rig.run("1h").fault("gpu_missing", "node-5")
    assert (rig.run("3d", every="6h").actions(None), rig.pages()) == (["quarantine"] * 5, ["breaker"])
    rig.approve("reboot")
    rig.mend(*nodes(2, 3, 4))
    rig.run("2h").order("reset_breaker", "a bad PDU, since replaced")
    rig.run("2h")
    assert [len(rig.repairs(host)) for host in nodes(1, 2, 3, 4, 5)] == [1, 0, 0, 0, 1]
    assert (rig.records.fleet.breaker, len(rig.machines["node-4"].jobs)) == (None, 1)


def test_a_reset_breaker_does_not_open_again_for_the_same_burst():
    rig = fleet(8, max_quarantined="100%")
    rig.fault(79, *nodes(1, 2, 3, 4))
    rig.run("1m").order("reset_breaker", "coincidence")
    assert rig.run("1h").repairs(None) == ["reboot"] * 4


def test_a_pause_stops_everything_but_quarantine():
    rig = fleet(8, max_quarantined="100%")
    rig.fault(79)
    rig.run("10m").order("pause", "an audit")
    rig.job("node-2", "checkpointable")
    rig.fault(79, *nodes(2, 3))
    assert rig.run("5h").actions(None) == ["quarantine", "reboot", "quarantine", "quarantine"]
    assert (len(rig.machines["node-2"].jobs), rig.holds()["paused"].reason) == (1, "sam paused the fleet: an audit")
    rig.order("resume")
    assert len(being(rig.run("2h"), "eligible")) == 8


@pytest.mark.parametrize(
    ("other", "busy", "fault", "moves"),
    [
        ({}, 0, None, True),
        ({}, 1, None, False),
        ({"zone": "west"}, 0, None, False),
        ({"workloads": "inference"}, 0, None, False),
        ({}, 0, "disk_full", False),
        ({}, 0, "rdma_retries", True),
    ],
    ids=["room", "half a host each", "another zone", "not approved for it", "bad storage", "a bad NIC does not matter"],
)
def test_work_moves_only_where_there_is_room_of_its_shape(other, busy, fault, moves):
    rig = Rig(3, consent=ANYTHING, host_policy=dict.fromkeys(nodes(2, 3), other))
    for host in nodes(2, 3):
        if busy:
            rig.job(host, gpus=busy)
        if fault:
            rig.fault(fault, host)
    rig.job(kind="checkpointable")
    rig.fault(79)
    assert (rig.run("5h").actions() == ["quarantine", "reboot", "restore"]) == moves
    assert len(rig.machine.jobs) == (not moves)


def test_two_evacuations_are_not_promised_the_same_room():
    rig = Rig(3, consent=ANYTHING)
    for host in nodes(1, 2):
        rig.job(host, "checkpointable")
        rig.machines[host].errors["verify_checkpoint"] = "not there yet"
        rig.fault(79, host)
        rig.sweep(host)
    assert (len(rig.machines[ONE].saved), len(rig.machines["node-2"].saved)) == (1, 0)
