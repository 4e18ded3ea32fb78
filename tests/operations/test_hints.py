import json
from io import BytesIO

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from gpufleet.watch.backlog import BATCH, Backlog, Suspects
from gpufleet.watch.hints import LONGEST_MESSAGE, Roster, frames, host_in_syslog, hosts_in_alerts
from gpufleet.watch.listeners import Address
from tests.lab.processes import run
from tests.operations.watching import XID_79, syslog_line
from tests.site import ROOT

ROSTER = Roster(
    {"node-1": ["10.0.0.1", "ip-1.ec2.internal"], "gpu.east.example": ["10.0.0.9"], "gpu.west.example": ["10.0.0.9"]}
    | {"v6": ["fd00::6"]}
)

MESSAGES = {
    "RFC 3164": (f"<4>Jan  2 03:04:05 node-1 kernel: {XID_79}", "node-1"),
    "RFC 5424": (f'<4>1 2026-01-02T03:04:05.1Z node-1 kernel - - [a b="c"] \ufeff{XID_79}', "node-1"),
    "RFC 5424 without a time": (f"<4>1 - NODE-1.example.org. kernel - - - {XID_79}\r\n", "node-1"),
    "rsyslog's forward format": (f"<4>2026-01-02T03:04:05.1+01:00 ip-1 kernel: {XID_79}", "node-1"),
    "another fault": ("<0>Jan 12 03:04:05 10.0.0.1 kernel: watchdog: BUG: soft lockup - CPU#3 stuck", "node-1"),
    "an ordinary line": ("<6>Jan  2 03:04:05 node-1 sshd[1]: Accepted publickey for CE user", None),
    "no header": (f"node-1 {XID_79}", None),
}


@pytest.mark.parametrize(("message", "host"), MESSAGES.values(), ids=list(MESSAGES))
def test_syslog(message, host):
    assert host_in_syslog(message.encode(), ROSTER) == host


@pytest.mark.parametrize(
    "name", ["all", "*", "node-*", "~.*", "node-1,v6", "@/etc/hosts", "gpu", "10.0.0.9", "10.9.9.9"]
)
def test_a_name_that_is_not_one_known_host_is_ignored(name):
    assert host_in_syslog(syslog_line(name), ROSTER) is None


@given(st.binary() | st.builds(syslog_line, st.text(), st.text()))
def test_junk_names_no_host(junk):
    assert {host_in_syslog(frame, ROSTER) for frame in frames(BytesIO(junk))} <= {None}


@given(st.lists(st.tuples(st.booleans(), st.binary().map(lambda text: b"<" + text.replace(b"\n", b"")))))
def test_both_framings_can_share_a_stream(messages):
    stream = b"".join(b"%d %s" % (len(text), text) if counted else text + b"\n" for counted, text in messages)
    assert [frame.removesuffix(b"\n") for frame in frames(BytesIO(stream))] == [text for _, text in messages]


def test_a_long_message_is_cut_and_the_next_is_whole():
    long = b"<" + b"x" * 5 * LONGEST_MESSAGE
    *cut, last = frames(BytesIO(long + b"\n" + b"%d %s" % (len(long), long) + b"<next\n"))
    assert [len(frame) <= LONGEST_MESSAGE + 1 for frame in cut] == [True, True]
    assert last == b"<next\n"


@pytest.mark.parametrize(
    ("status", "labels", "host"),
    [
        ("firing", {"Hostname": "node-1"}, "node-1"),
        ("firing", {"Hostname": "dcgm-exporter-x7", "node": "ip-1.ec2.internal"}, "node-1"),
        ("firing", {"instance": "10.0.0.1:9400"}, "node-1"),
        ("firing", {"instance": "[fd00::6]:9400"}, "v6"),
        ("firing", {"host": "gpu.west.example"}, "gpu.west.example"),
        ("resolved", {"host": "node-1"}, None),
        ("firing", {}, None),
    ],
)
def test_alerts(status, labels, host):
    body = json.dumps({"version": "4", "alerts": [{"status": status, "labels": labels, "annotations": {}}]})
    assert hosts_in_alerts(body.encode(), ROSTER) == [host]


def test_a_host_whose_hints_never_end_is_looked_at_less_and_less():
    backlog, looks = Backlog(), []
    for second in range(250):
        backlog.add("chatty")
        looks += [second] if backlog.take(second) else []
    assert looks == [0, 2, 6, 14, 30, 62, 122, 182, 242]
    backlog.add("quiet")
    assert backlog.take(250) == ["quiet"]
    assert (backlog.take(302), backlog.take(400)) == (["chatty"], [])


def test_suspects_are_looked_at_in_turn_one_batch_to_a_gap():
    suspects, hosts = Suspects(60), [f"node-{n}" for n in range(BATCH + 2)]
    suspects.update({"sound": "eligible", **dict.fromkeys(hosts, "suspect")}, 0)
    assert (suspects.take(59), suspects.take(60), suspects.take(61)) == ([], hosts[:BATCH], [])
    suspects.update({hosts[0]: "suspect", hosts[1]: "eligible", hosts[-1]: "quarantined"}, 62)
    assert suspects.take(125) == [hosts[-2], hosts[0]]


def test_hints_wait_for_a_look_under_way_and_for_room():
    backlog = Backlog()
    for number in range(BATCH + 2):
        backlog.add(str(number))
    assert len(backlog.take(0, busy={"0"})) == BATCH
    assert backlog.take(0) == ["0", str(BATCH + 1)]


def test_an_address_is_on_loopback_unless_it_says_otherwise():
    parsed = [str(Address.parse(text, "--listen")) for text in ("80", ":80", " 10.0.0.5:80", "[::1]:80", "OFF")]
    assert parsed == ["127.0.0.1:80", "127.0.0.1:80", "10.0.0.5:80", "[::1]:80", "None"]


@pytest.mark.parametrize("text", ["", "localhost", "0", "99999", "a:b", "http://a:80", "[::1"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(InputError, match="--listen cannot be"):
        Address.parse(text, "--listen")


@pytest.mark.lab
def test_the_dcgm_rules_fire_when_they_should():
    assert "SUCCESS" in run("promtool", "test", "rules", ROOT / "deploy/dcgm/rules_test.yml")
