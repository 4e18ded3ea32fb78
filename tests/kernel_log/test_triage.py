import gzip
import json
import lzma
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from gpufleet import files, saved_log
from gpufleet.commands.triage import triage
from gpufleet.files import CHUNK
from tests.kernel_log.logs import GPU, OTHER_GPU, SAMPLES, recovery, sxid, xid
from tests.kernel_log.test_verdicts import CASES, LOST, SEQUENCES

GPUFLEET = Path(sys.executable).with_name("gpufleet")
LEVELS = ("Fatal, Link 1", "Non-fatal, Link 1")
app = typer.Typer()
app.command()(triage)


def each_line(prefix):
    return lambda message: "\n".join(prefix + line for line in message.split("\n"))


WRAPPERS = {
    "bare": lambda message: message,
    "dmesg": lambda message: "[ 7712.408113] " + message.replace("\n", "\n" + " " * 15),
    "dmesg -T": each_line("[Tue Oct 15 02:17:40 2024] "),
    "dmesg -r": each_line("<4>[  905.117342] [  T5112] "),
    "dmesg -x": each_line("kern  :warn  : 2025-03-09T19:02:31,540218+00:00 "),
    "dmesg in colour": lambda message: "\x1b[32m[ 1.2] \x1b[0m\x1b[33m" + message.replace(": ", ": \x1b[0m\x1b[1m", 1),
    "dmesg --json": lambda message: json.dumps({"dmesg": [{"pri": 4, "time": 1.5, "msg": message}]}, indent=3),
    "grep in colour": lambda message: message.replace("Xid", "\x1b[01;31m\x1b[KXid\x1b[m\x1b[K"),
    "grep -rn": each_line("/var/log/kern.log.1:812:Aug  6 03:28:15 gpu-4 kernel: "),
    "journal": each_line("Apr 03 11:42:58 gpu-4 kernel: "),
    "journal iso": each_line("2025-06-17T21:09:44+0200 gpu-4.example.org kernel: "),
    "journal json": lambda message: json.dumps({"MESSAGE": message, "_TRANSPORT": "kernel"}),
    "journal json as bytes": lambda message: json.dumps(
        {"__CURSOR": "s=1", "MESSAGE": [*message.encode(), 255], "_TRANSPORT": "kernel"}, separators=",:"
    ),
    "journal export": lambda message: f"_TRANSPORT=kernel\nMESSAGE={message}\n",
    "rsyslog": lambda message: "Aug  6 03:28:15 gpu-4 kernel: [51207.884019] " + message.replace("\n", "#012"),
    "rfc 5424": each_line("<4>1 2025-06-17T21:09:44.1Z gpu-4 kernel - - - "),
    "talos": each_line("192.0.2.31: kern: warning: [2026-02-11T05:14:26.803551207Z]: "),
    "kmsg": lambda message: "4,18442,7730418265,-;" + message.replace("\n", r"\x0a"),
    "pdsh": each_line("gpu-4: [ 1.200000] "),
}
SAVED_AS = {
    "clean": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 be": lambda text: text.encode("utf-16-be"),
    "stray bytes": lambda text: b"\xff\xfe\x80\0\0\0" + text.encode().replace(b"\n", b" \xe9\x85\n\xc3") + b"\xff",
    "wrapped in a mail": lambda text: re.sub(r"(?<=Xid) (?=\()|(?<=\):) (?=\d+,)", "\n> ", text).encode(),
    "escaped by a ticket": lambda text: re.sub(r"(Xid )\((.*?)\)", r"\1\\(\2\\)", text).encode(),
    "colours spelt out": lambda text: text.replace("NVRM: Xid", "^[[33mNVRM: ^[[0mXid").encode(),
    "pasted from a web page": lambda text: text.replace(" ", "\xa0").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("triage") / "log"

    def run(log, *options):
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        result = CliRunner().invoke(app, [str(path), *options], catch_exceptions=False)
        return json.loads(result.stdout) if options else result.output

    return run


def gpu_events(events):
    return sorted(
        (each["kind"], each["code"], each["pci"]) for each in events if each["kind"] in ("xid", "sxid", "off_bus")
    )


def counts(result):
    return [(event["code"], event["count"]) for event in result["events"]]


def messages_in(sample):
    """The sample's kernel messages, out of their wrapper."""
    text = re.sub(r'"[,}].*|^.*"MESSAGE":"', "", re.sub(r'(?m)^.*"MESSAGE":"', "", sample["text"]))
    text = re.sub(r"\n +(?=NVRM)|\\x0a|#012", "\v", text)
    lines = (re.sub(r"^.*?(?=NVRM: |nvidia-)", "", line) for line in text.split("\n"))
    return [line.replace("\v", "\n") for line in lines]


@pytest.mark.parametrize("saved", SAVED_AS.values(), ids=list(SAVED_AS))
def test_every_sample_however_it_was_saved(run, saved):
    for sample in SAMPLES:
        assert gpu_events(run(saved(sample["text"]), "--json")["events"]) == gpu_events(sample["events"]), sample["id"]


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=list(WRAPPERS))
def test_every_sample_in_every_wrapper(run, wrap):
    for sample in SAMPLES:
        result = run("\n".join(map(wrap, messages_in(sample))), "--json")
        assert gpu_events(result["events"]) == gpu_events(sample["events"]), sample["id"]


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=list(WRAPPERS))
def test_every_kind_of_message_reads_the_same_in_every_wrapper(run, wrap):
    def summary(wrap):
        events = run("\n".join(wrap(message) for case in CASES for message in case[1:]), "--json")["events"]
        return [{**event, "line": ""} for event in events]

    assert summary(wrap) == summary(WRAPPERS["bare"])


def test_triage_and_the_sweep_agree(run, host):
    logs = [*map(messages_in, SAMPLES), *([case[1]] for case in CASES), *(case[0] for case in SEQUENCES.values())]
    for messages in logs:
        signals, result = host.sweep(*messages), run("\n".join(messages), "--json")
        assert result["quarantine"] == any(signal.severity.quarantines for signal in signals), messages
        assert result["action"] == ((signals and signals[0].action) or "none"), messages
        assert {signal.fault for signal in signals} <= {event["fault"] for event in result["events"]}


def test_follow_on_events_are_listed_with_their_counts(run):
    repeated = f"Aug  6 03:28:15 gpu-4 kernel: message repeated 5 times: [ {xid(45)}]"
    result = run("\n".join([xid(79), xid(45), repeated, recovery(1), sxid(20034), sxid(20034, "Data {0x1}")]), "--json")
    assert counts(result) == [(79, 1), (45, 6), (154, 1), (20034, 1)]
    assert result["events"][0].items() >= {"kind": "xid", "code": 79, "pci": GPU, "count": 1}.items()
    assert (result["quarantine"], result["action"]) == (True, "reboot")


def test_an_unsupported_gpu_is_not_blamed_for_the_next_one(run):
    log = f"{LOST}is not supported\n{LOST.replace('3a', '3b')}has\nNVRM: fallen off the bus and is not responding"
    assert gpu_events(run(log, "--json")["events"]) == [("off_bus", None, "0000:3b:00")]


def test_the_last_line_of_a_lost_gpu_is_enough(run):
    assert run("NVRM: fallen off the bus and is not responding to commands.", "--json")["action"] == "reboot"


def test_lines_that_programs_logged_are_left_out_and_counted(run):
    lines = [f"Apr 03 11:42:58 gpu-4 {tag}: {xid(79)}" for tag in ("bob", "sshd[71]")]
    log = "\n".join([*lines, json.dumps({"MESSAGE": xid(79), "_TRANSPORT": "syslog"})])
    assert run(log, "--json") == {"events": [], "quarantine": False, "action": "none", "lines_from_programs": 3}
    assert "Left out: 3" in run(log)


def test_a_message_across_two_chunks_is_read_once(run):
    tail = f"\n\x1b[33mNVRM: \x1b[0m{xid(137)[6:]}\n{LOST}has\nNVRM: fallen off the bus and is not\n" + "y" * 2000
    for cut in [*range(0, 220, 7), *range(1000, 1250, 7)]:
        assert counts(run("x" * (CHUNK - cut) + tail, "--json")) == [(137, 1), (None, 1)], cut


@pytest.mark.parametrize("wrap", ["journal", "journal json", "dmesg"])
def test_a_storm_is_counted_as_if_each_line_were_read(run, monkeypatch, wrap):
    monkeypatch.setattr(files, "CHUNK", 20_000)
    kinds = [xid(95, "pid=#"), xid(94, "pid=#"), xid(95, "pid=#", OTHER_GPU), recovery(1), recovery(0), "eth0: up #"]
    lines = [WRAPPERS[wrap](kinds[n % 6].replace("#", str(n))) for n in range(1200)]
    lines[600:600] = [WRAPPERS[wrap](message) for case in CASES for message in case[1:]]
    lines[900:900] = [f"Apr 03 11:42:5{n} gpu-4 bob: {xid(79)}" for n in range(5)]
    lines[900:900] = [f"message repeated {n} times: [ {xid(31)}]" for n in (2, 2, 3)]

    def result(threshold):
        monkeypatch.setattr(saved_log, "_STORM", threshold)
        found = run("\n".join(lines), "--json")
        return found | {"events": sorted(str(event | {"line": ""}) for event in found["events"])}

    assert result(1) == result(10**9)
    assert result(1)["lines_from_programs"] == 5


def test_a_garbled_xid_beside_a_fatal_one_is_only_mentioned(run):
    assert "cut off or garbled" in run(f"{xid(79)}\n{xid(48)[:26]}")
    assert "keep the host in service" in run("$ dmesg | grep 'Xid (PCI:'")


def test_a_very_long_line_hides_nothing(run):
    log = "x" * 3_000_000 + json.dumps([xid(13), xid(13), xid(48)]) + "y" * 3_000_000
    assert counts(run(log, "--json")) == [(13, 2), (48, 1)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.binary(max_size=200), st.binary(max_size=200))
def test_any_bytes_around_an_event_leave_it_readable(run, before, after):
    assert counts(run(b"\n".join([b"log", before, xid(79).encode(), after]), "--json")) == [(79, 1)]


def test_the_plain_form_says_what_happened_and_what_to_do(run):
    output = run("\n".join([xid(79), xid(45)]))
    assert f"Xid 79: the GPU fell off the PCIe bus ({GPU})." in output
    assert "Likely consequence: Xid 45" in output
    assert "take the host out of service, move its work off, and reboot it" in output
    assert "keep the host in service" in run(xid(13))
    assert "empty" in run("")


def test_log_text_stays_text(run):
    output = run(xid(13, "name=[/red]{{ 7*7 }}, \x1b]0;title\x07\x1b[2J\x9b"))
    assert "[/red]{{ 7*7 }}" in output
    assert output.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("log", "advice"),
    [
        (lzma.compress(b"log"), "xzcat"),
        (gzip.compress(xid(79).encode())[:-9], "damaged"),
        (gzip.compress(gzip.compress(b"log")), "zcat"),
        (gzip.compress(bytes(2**20)) * 100, "over 500 times"),
        (b"\x89PNG\r\n", "a picture"),
        (xid(79)[:26].encode(), "cut off or garbled"),
        (
            "\n".join(sxid(10_000 + n // 100 * 1000 + n % 100, text) for n in range(2000) for text in LEVELS).encode(),
            "kinds",
        ),
    ],
    ids=lambda value: "log" if isinstance(value, bytes) else None,  # gzip writes the time into its bytes.
)
def test_a_log_that_cannot_be_read_never_looks_healthy(run, log, advice):
    with pytest.raises(InputError, match=advice):
        run(log)


def test_the_command_reads_standard_input():
    log = gzip.compress(xid(48).encode())
    done = subprocess.run([GPUFLEET, "triage", "-", "--json"], input=log, capture_output=True, check=True)
    assert json.loads(done.stdout)["action"] == "reset_gpu"


@pytest.mark.parametrize("name", ["absent.log", "."])
def test_the_command_refuses_what_is_not_a_file(tmp_path, name):
    done = subprocess.run([GPUFLEET, "triage", name, "--json"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert f"Cannot read {name}" in done.stderr
