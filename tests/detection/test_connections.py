"""The peers that jobs really use: made-up tables on a stand-in host, and the kernel's own on loopback."""

import ctypes
import os
import socket
import struct
from ipaddress import ip_address

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.module_utils.probes import connections, tenants
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.examine import examine
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy
from gpufleet.standin.facts import healthy_facts
from tests.decisions.rig import Rig
from tests.lab.processes import wait_for

PEER = "192.0.2.7"
SO_ATTACH_FILTER, BPF_RETURN = 26, 6


def printed(address):
    packed = ip_address(address).packed
    return "".join(f"{word:08X}" for word in struct.unpack(f"={len(packed) // 4}I", packed))


def row(remote=PEER, resends=0, probes=0, state=1, port=40000, inode=7):
    ends = f"{printed('2001:db8::1' if ':' in remote else '192.0.2.1')}:{port:04X} {printed(remote)}:733C"
    return f"   0: {ends} {state:02X} 00000150:00000000 01:00000019 {resends:08X}  1000 {probes:8} {inode} 2 0 20 4\n"


def connect(host, *rows, name="train", table="tcp", sockets=(7,)):
    process = host.root / f"proc/{host.start_process(name, job='4711')}"
    for folder in ("ns", "net"):
        (process / folder).mkdir()
    (process / "ns/net").symlink_to(f"net:[{process.name}]")
    (process / "net" / table).write_text("  sl  local_address rem_address   st\n" + "".join(rows))
    for inode in sockets:
        (process / f"fd/{100 + inode}").symlink_to(f"socket:[{inode}]")


def examined(host, **policy):
    policy, facts = DetectionPolicy(**policy), healthy_facts("node-1", 4)
    facts["probes"]["tenants"].update(tenants.collect(host.root, policy.ignored_processes))
    return examine(facts, {}, policy, 0)


TABLES = {
    "data goes unanswered": ([row(resends=6)], [PEER]),
    "keepalives go unanswered": ([row(probes=6)], [PEER]),
    "a few lost packets": ([row(resends=5, probes=5)], []),
    "another process's": ([row(resends=15, inode=8)], []),
    "it never connected": ([row(resends=6, state=2)], []),
    "a client of its own server": ([row("0.0.0.0", state=10, inode=6), row(resends=15)], []),
    "within the host": ([row("192.0.2.1", resends=15)], []),
}


@pytest.mark.parametrize(("rows", "peers"), TABLES.values(), ids=list(TABLES))
def test_which_connections_are_stuck(host, rows, peers):
    connect(host, *rows)
    assert [signal.device for signal in examined(host).signals] == peers


def test_a_sweep_names_the_peer_once_and_passes_over_daemons(rig, host):
    connect(host, row(resends=9), row("192.0.2.8", inode=8), sockets=(7, 8))
    connect(host, row(f"::ffff:{PEER}", resends=9), table="tcp6")
    connect(host, row("192.0.2.9", resends=9), name="dcgm-exporter")
    (signal,) = rig.sweep().signals
    assert (signal.fault, signal.device, signal.details) == ("peer_unreachable", PEER, {"workload": "4711"})


@settings(derandomize=True, max_examples=30)
@given(st.ip_addresses(), st.text())
def test_any_address_is_read_back_among_any_rubbish(address, rubbish):
    found = [connections._address(peer) for _, peer in connections._stuck([rubbish, row(str(address), resends=6)])]
    assert found == [str(getattr(address, "ipv4_mapped", None) or address)]


def test_many_sockets_give_few_faults_and_too_many_say_so(host, monkeypatch):
    connect(host, *(row(f"198.51.100.{n}", resends=9, inode=n) for n in range(1, 200)), sockets=range(1, 200))
    assert len(examined(host).signals) == 8
    monkeypatch.setattr(connections, "MOST_SECONDS", 0)
    found = examined(host)
    assert (len(found.tenants), found.unknown, "job_peers" in found.absent) == (1, {}, True)


def test_it_never_quarantines_and_a_connection_that_comes_and_goes_is_one_warning(host):
    connect(host, row(resends=9), row("192.0.2.8", resends=9, inode=8), sockets=(7, 8))
    stuck = {"tenants": tenants.collect(host.root, ())}
    rig = Rig(faults={"peer_unreachable": {"severity": "critical", "action": "reboot"}})
    for says in (stuck, {}) * 5:
        rig.machine.says = says
        rig.run("4m", "4m")
    assert (rig.actions(), [event.data["state"] for event in rig.logged("state")]) == ([], ["suspect"])
    assert rig.run("10m").state() == "eligible"


def test_the_kernel_shows_a_real_peer_that_went_deaf(monkeypatch):
    monkeypatch.setattr(connections, "STUCK_AFTER", 1)
    with socket.create_server(("127.0.0.2", 0)) as server, socket.create_connection(server.getsockname()) as client:
        own = [os.readlink(f"/proc/self/fd/{client.fileno()}")]  # noqa: PTH115
        with server.accept()[0] as peer:
            assert connections.Connections().stuck_peers("/proc/self", own) == []
            drop_all = ctypes.create_string_buffer(struct.pack("HBBI", BPF_RETURN, 0, 0, 0))
            peer.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, struct.pack("HP", 1, ctypes.addressof(drop_all)))
            client.send(b"anyone there?")
            wait_for(lambda: connections.Connections().stuck_peers("/proc/self", own) == ["127.0.0.2"], "a resend")
