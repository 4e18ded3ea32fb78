"""Each event is reported once: across sweeps, rotation, reboots and overlapping sweeps."""

import json
import os
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernel_log.logs import GPU, LogHost, xid


def codes(signals):
    return sorted(signal.xid for signal in signals)


def test_the_first_sweep_reads_this_boot_from_its_start(host):
    host.log(xid(79))
    host.wait(7200)
    (signal,) = host.examine(host.collect())
    assert (signal.xid, signal.age, signal.earlier_boot) == (79, 7200, False)
    assert (signal.probe, signal.event, signal.device) == ("kernel_log", True, GPU)
    assert host.sweep() == []


def test_an_xid_that_the_journal_rotated_away_is_found_in_the_ring_buffer(host):
    host.log(xid(79))
    host.journal.write_text("")
    assert codes(host.sweep()) == [79]


def test_a_healthy_host_does_not_start_journalctl(host):
    host.install("journalctl", f"touch {host.root}/started")
    assert host.sweep("eth0: up") == host.sweep("eth0: down") == []
    assert not (host.root / "started").exists()


def test_the_journal_fills_what_the_ring_buffer_overwrote(host):
    host.sweep(xid(13))
    host.log(xid(48))
    host.overwrite_ring()
    facts = host.collect()
    assert (codes(host.examine(facts)), facts["gaps"]) == ([48], [])


@pytest.mark.parametrize("journal", ["rotated", "absent", "failing", "hung", "stopped", "overrun"])
def test_a_gap_that_no_source_fills_is_said(host, journal):
    host.sweep()
    host.log(xid(48), journal=journal not in ("stopped", "overrun"))
    if journal == "overrun":
        host.record("Missed 1 kernel messages", _TRANSPORT="driver", MESSAGE_ID="e9bf28e6e834481bb6f48f548ad13606")
    host.ring.write_text("")
    host.log(xid(13), journal=journal != "stopped")
    if journal == "rotated":
        host.journal.write_text(host.journal.read_text().splitlines()[-1])
    elif journal == "absent":
        (host.root / "bin/journalctl").unlink()
    elif journal in ("failing", "hung"):
        host.install("journalctl", "exit 1" if journal == "failing" else "sleep 60")
    facts = host.collect(journal_seconds=0.2 if journal == "hung" else 10)
    assert (facts["status"], len(facts["gaps"]), codes(host.examine(facts))) == ("ok", 1, [13])
    assert host.collect()["gaps"] == []


def test_a_journal_too_long_for_one_sweep_is_read_on_by_the_next(host, monkeypatch):
    host.sweep()
    host.log(xid(79))
    host.log(*[xid(13)] * 10)
    host.overwrite_ring()
    monkeypatch.setenv("JOURNAL_HANGS_AFTER", "6")
    first, overlapping = host.collect(journal_seconds=1), host.collect(journal_seconds=1)
    signals = host.examine(first) + host.examine(overlapping)
    assert ([(signal.xid, signal.count) for signal in signals], first["gaps"]) == ([(13, 5)], [])
    monkeypatch.delenv("JOURNAL_HANGS_AFTER")
    assert [(signal.xid, signal.count) for signal in host.sweep()] == [(79, 1), (13, 5)]
    assert host.sweep() == []


def test_the_xid_that_caused_a_reboot_is_not_reported_again(host):
    assert codes(host.sweep(xid(79))) == [79]
    host.reboot()
    assert host.sweep() == []


def test_events_of_earlier_boots_since_the_cursor_say_so(host):
    host.sweep()
    for code in (79, 48):
        host.log(xid(code))
        host.reboot()
    signals = host.sweep(xid(95), "eth0: up")
    assert {(signal.xid, signal.earlier_boot) for signal in signals} == {(79, True), (48, True), (95, False)}


def test_a_first_sweep_leaves_earlier_boots_alone(host):
    host.log(xid(79))
    host.reboot()
    assert host.sweep() == []


def test_the_journal_stands_in_for_a_ring_buffer_that_cannot_be_read(host):
    host.log(xid(79))
    host.ring.unlink()
    facts = host.collect()
    assert (facts["status"], codes(host.examine(facts))) == ("ok", [79])
    assert "journal alone" in facts["detail"]
    assert host.examine(host.collect()) == []


def test_no_permission_is_not_health(host, monkeypatch):
    host.sweep()
    before = host.stored
    host.journal.write_text("")
    real_open = os.open

    def refuse(path, *arguments):  # File modes do not bind root, who may be running the tests.
        if path == host.ring:
            raise PermissionError(1, "Operation not permitted")
        return real_open(path, *arguments)

    monkeypatch.setattr(os, "open", refuse)
    facts = host.collect()
    assert (facts["status"], host.examine(facts), host.stored) == ("denied", [], before)
    assert "not permitted" in facts["detail"]


def test_an_empty_log_is_not_health(host):
    host.ring.write_text("")
    host.journal.write_text("")
    assert host.collect()["status"] == "failed"


def test_reading_goes_on_after_an_overrun(host, monkeypatch):
    host.log(xid(79))
    real_read, errors = os.read, [BrokenPipeError()]

    def read_as_the_device_does(descriptor, size):
        if not os.path.samestat(os.fstat(descriptor), host.ring.stat()):
            return real_read(descriptor, size)
        if errors:
            raise errors.pop()
        if data := real_read(descriptor, size):
            return data
        raise BlockingIOError

    monkeypatch.setattr(os, "read", read_as_the_device_does)
    assert codes(host.examine(host.collect())) == [79]


def test_a_record_that_is_half_written_waits_for_the_next_sweep(host):
    line = f"4,1,5,-;{xid(137)}\n"
    cut = line.index("137") + 2
    start = host.ring.read_text()
    host.ring.write_text(start + line[:cut])
    assert host.examine(host.collect()) == []
    host.ring.write_text(start + line)
    assert codes(host.examine(host.collect())) == [137]


@pytest.mark.parametrize("source", ["ring", "journal"])
def test_only_the_kernel_can_log_a_kernel_event(host, source):
    host.log(xid(79), facility=3)
    host.record(xid(79), _TRANSPORT="syslog", SYSLOG_FACILITY="0", SYSLOG_IDENTIFIER="kernel")
    host.log(f"app[71]: segfault at 0 ip 0 sp 0 error 4 in {xid(79)}", f"app[71]: segfault in x\n{xid(79)}")
    host.log("Memory failure:[71]: segfault at 0", "EDAC MC0: 1 UE [71]: segfault at 0", "NVRM: Xid (0:0)[71]: trap")
    if source == "journal":
        host.ring.unlink()
    facts = host.collect()
    assert (facts["status"], facts["events"]) == ("ok", [])


def test_a_slow_sweep_from_before_a_reboot_does_not_move_the_cursor_back(host):
    host.log(xid(79))
    slow = host.collect()
    host.reboot()
    host.sweep(xid(48))
    stored = host.stored
    assert (host.examine(slow), host.stored) == ([], stored)


STEPS = ["log", "log", "log at once", "overwrite", "reboot", "collect", "collect blind", "oldest in", "newest in"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.sampled_from([13, 31])), min_size=8, max_size=20))
def test_nothing_is_lost_or_repeated(tmp_path_factory, steps):
    with pytest.MonkeyPatch.context() as monkeypatch:
        host = LogHost(tmp_path_factory.mktemp("host"), monkeypatch)
        host.sweep()
        logged, signals, in_flight = Counter(), [], []
        for step, code in steps:
            if step.startswith("log"):
                repeats = 2 if step == "log at once" else 1
                host.log(*[xid(code)] * repeats)
                logged[code] += repeats
            elif step == "overwrite":
                host.overwrite_ring()
            elif step == "reboot":
                host.reboot()
            elif step == "collect":
                in_flight.append(host.collect())
            elif step == "collect blind":
                hidden = host.ring.rename(host.root / "hidden")
                in_flight.append(host.collect())
                hidden.rename(host.ring)
            elif in_flight:
                signals += host.examine(in_flight.pop(0 if step == "oldest in" else -1))
        for facts in in_flight:
            signals += host.examine(facts)
        signals += host.sweep()
        assert sum((Counter({signal.xid: signal.count}) for signal in signals), Counter()) == logged


def test_a_million_lines_fold_into_one_fault_for_each_gpu_and_code(host):
    storm = [xid(95, "Uncontained: FBHUB. RST: Yes, D-RST: No", f"0000:{bus}:00") for bus in ("2e", "91")]
    with host.ring.open("a") as ring:
        ring.writelines(f"4,{seq},{seq},-;{storm[seq % 2]}\n" for seq in range(1, 1_000_001))
    facts = host.collect()
    assert len(json.dumps(facts)) < 2000
    assert [(signal.xid, signal.count) for signal in host.examine(facts)] == [(95, 500_000)] * 2


def test_a_storm_of_distinct_harmless_events_cannot_crowd_out_a_fatal_one(host):
    link = "RLW_REMAP {} XC0 i0 Link 06 (0x00000082 {:#010x} 0x0)"
    host.log(*(xid(13, pci=f"{number:04x}:01:00") for number in range(5000)), journal=False)
    host.log(*(xid(code) for code in range(1000, 6000)), journal=False)
    host.log(*(xid(145, link.format("Nonfatal", number << 10)) for number in range(5000)), journal=False)
    host.log(xid(145, link.format("Fatal", 0x40), "0000:91:00"), xid(48))
    facts = host.collect()
    assert len(json.dumps(facts)) < 60_000
    assert sum(event["count"] for event in facts["events"]) == 15_002
    fatal = {(signal.xid, signal.device) for signal in host.examine(facts) if signal.severity.quarantines}
    assert fatal == {(48, GPU), (145, "0000:91:00")}
