import socket

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.examine import after_repair, examine

FIRST, SECOND = "mlx5_0/1", "mlx5_1/1"
MINUTE = 60


def test_hard_case_17_nothing_here_is_a_fault(rig, host):
    host.set_port(0, counters={"link_downed": 255, "symbol_error": 65535, "port_rcv_errors": "N/A (no PMA)"})
    host.set_port(1, state="DOWN", rate=10)
    host.set_gpu(0, pcie_width=1, counters={"ecc_corrected": 10**6, "ecc_uncorrected": 2, "pcie_replays": 10**5})
    host.set_gpu(1, clock_events=0x4, utilization=100)
    assert rig.faults() == []
    host.set_port(0, counters={"link_downed": 255, "symbol_error": 65535, "port_rcv_errors": 60000})
    assert rig.faults() == []
    with host.on_boot():
        host.set_port(0, counters={"link_downed": 3, "symbol_error": 900})
        host.set_port(1, state="DOWN")
    host.boot()
    assert rig.faults() == []
    assert rig.faults() == []


def test_f8_only_ports_that_should_be_up_are_judged(rig, host):
    host.set_port(1, virtual=True)
    assert rig.faults() == []
    host.set_port(1, state="DOWN")
    assert rig.faults() == []
    host.set_port(0, state="DOWN", lasting=True)
    assert rig.faults() == [("rdma_link_down", FIRST)]
    host.boot()
    assert rig.faults() == [("rdma_link_down", FIRST)]


def test_f9_no_issm_files_are_needed(rig, host):
    assert not list(host.root.rglob("issm*"))
    examination = rig.sweep()
    assert (examination.signals, "rdma" in rig.answered(examination)) == ([], True)


@pytest.mark.parametrize(
    ("expected", "faults"),
    [
        (1, []),
        (2, [("rdma_link_down", SECOND)]),
        ("mlx5_0", []),
        (["mlx5_0:1", "mlx5_1", "mlx5_9/2"], [("rdma_link_down", SECOND), ("rdma_link_down", "mlx5_9/2")]),
    ],
)
def test_the_policy_says_which_ports_must_be_up(rig, host, expected, faults):
    rig.settings = {"expected_rdma_ports": expected}
    host.set_port(1, state="DOWN")
    assert rig.faults() == faults


def test_the_expected_rate_catches_a_port_that_was_always_slow(rig, host):
    host.set_port(1, rate=200)
    assert rig.faults() == []
    rig.settings = {"expected_rdma_rate": 400}
    assert rig.faults() == [("rdma_link_slow", SECOND)]


def test_renamed_adapters_are_not_lost(rig, host):
    rig.sweep()
    host.set_port(1, name="ibp94s0/1", counters={"link_downed": 9})
    assert rig.faults() == []


def test_f10_a_port_is_faulty_while_it_flaps_and_clears_when_quiet(rig, host):
    rig.sweep()
    for flaps in (2, 3, 4):
        host.set_port(0, counters={"link_downed": flaps})
        assert rig.faults(after=25 * MINUTE) == [("rdma_link_flapping", FIRST)]
    assert rig.faults(after=29 * MINUTE) == [("rdma_link_flapping", FIRST)]
    assert rig.faults(after=2 * MINUTE) == []


def test_a_repair_forgets_the_flaps(rig, host):
    rig.sweep()
    host.set_port(0, counters={"link_downed": 2}, state="DOWN")
    assert rig.faults() == [("rdma_link_flapping", FIRST)]
    host.set_port(0, counters={"link_downed": 4}, state="ACTIVE")
    rig.baseline = after_repair(rig.baseline)
    assert rig.faults() == []


def test_the_errors_of_one_outage_are_not_a_bad_cable(rig, host):
    rig.sweep()
    host.set_port(0, state="DOWN", counters={"link_downed": 1, "symbol_error": 30000})
    assert rig.faults() == [("rdma_link_down", FIRST)]
    host.set_port(0, state="ACTIVE", counters={"link_downed": 1, "symbol_error": 60000})
    assert rig.faults() == []


def test_slow_growth_is_no_fault_even_across_a_long_pause(rig, host):
    rig.sweep()
    for total, after in ((100, MINUTE), (200, 90 * MINUTE), (2000, 7 * 24 * 60 * MINUTE)):
        host.set_port(0, counters={"symbol_error": total})
        assert rig.faults(after) == []


def test_a_late_sweep_does_not_look_like_a_cleared_counter(rig, host):
    host.set_port(0, counters={"symbol_error": 5000})
    rig.sweep()
    older = rig.facts
    host.set_port(0, counters={"symbol_error": 5001})
    rig.sweep()
    assert examine(older, rig.baseline, rig.policy, rig.now).signals == []


def test_a_site_sets_its_own_limit(rig, host):
    rig.settings = {"counter_limits": {"link_downed": 1}}
    rig.sweep()
    host.set_port(0, counters={"link_downed": 1})
    assert rig.faults() == [("rdma_link_flapping", FIRST)]


def test_a_fault_names_what_its_port_depends_on(rig, host):
    rig.settings = {"switch": "leaf-1", "rack": 7, "rails": {"mlx5_1": "b"}, "port_switches": {"mlx5_1": "leaf-2"}}
    host.set_port(1, layer="Ethernet", subnet="10.20.4.0/22")
    rig.sweep()
    host.set_port(0, state="DOWN")
    host.set_port(1, state="DOWN")
    assert [set(signal.domains) for signal in rig.sweep().signals] == [
        {"switch:leaf-1", "rack:7", "subnet:fe80::/64"},
        {"switch:leaf-2", "rack:7", "subnet:10.20.4.0/22", "rail:b"},
    ]


@pytest.fixture
def peer():
    """Makes a local address that answers, refuses or stays silent."""
    sockets = []

    def make(kind):
        server = socket.socket()
        sockets.append(server)
        server.bind(("127.0.0.1", 0))
        if kind != "refuses":
            server.listen(0)
        if kind == "silent":  # With its queue full, a listener drops new connections.
            sockets.append(socket.create_connection(server.getsockname()))
        return f"127.0.0.1:{server.getsockname()[1]}"

    yield make
    for each in sockets:
        each.close()


def test_a_silent_peer_is_a_warning_and_a_refusal_is_an_answer(rig, peer):
    silent = peer("silent")
    rig.settings = {"peers": [peer("answers"), peer("refuses"), silent], "probe_deadline": "3s"}
    assert rig.faults() == [("peer_unreachable", silent)]


def test_a_host_that_reaches_only_itself_is_cut_off(rig, peer):
    rig.settings = {"peers": [peer("silent"), peer("silent"), "node-1"], "probe_deadline": "3s"}
    assert rig.faults() == [("peers_cut_off", "")]
