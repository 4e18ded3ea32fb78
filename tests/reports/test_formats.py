import csv
import io
import os
import re
import stat
import subprocess
import time
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, StoreError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import (
    Emergency,
    Event,
    Fault,
    FleetRecord,
    HostRecord,
    Incident,
    Records,
    Request,
    Review,
    Stop,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.states import State
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, HOUR
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.metrics import MOST_VALUES, OTHERS
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.page import write_html
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.period import parse_since
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from benchmarks._history import build
from tests.reports.rig import Page, as_json, gpufleet, metrics
from tests.site import ROOT

HOSTILE = "=cmd()|'\"><script>alert(1)</script><img src=x onerror=y> {{ 7*191 }} [bold]$(id)\\ \x1b[2J\n@next 1"
RULES = ROOT / "deploy/prometheus"


def store_of(folder, hosts=(), events=(), fleet=None):
    records = Records({host.name: host for host in hosts}, fleet=fleet or FleetRecord())
    store = Store(str(folder / "store.db"))
    store.change(lambda *_: Plan(events=list(events), records=records))
    return store


def troubled(folder, word):
    """A store with this word in every place that a host, a workload or a person can write to."""
    at = time.time() - HOUR
    fault = Fault(word, word, word, "critical", "gpu", at, at, at, None, word, confirmed=True, details={"serial": word})
    host = HostRecord(word, State.AWAITING_APPROVAL, at, word, word, (f"rack:{word}", f"switch:{word}"), model=word)
    host.gpus, host.swept_at, host.unknown, host.faults, host.owners = 8, at, {word: word}, {word: fault}, (word,)
    host.incident = Incident(2, at, requests=[Request(1, "reboot", at, brief={"why": word})])
    result = {"test": word, "device": word, "verdict": "fail", "metrics": {f"{word}_GBps": 5}}
    course = (
        ("fault", {"fault": fault}),
        ("state", {"state": "quarantined", "gpus": 8}),
        ("action", {"action": "quarantine", "cause": word, "first_evidence": at}),
        ("tests", {"results": [result], "seconds": 1, "gpus": 8, "model": word, "burn_in": word}),
    )
    events = [Event(at, kind, word, word, number, word, data) for number in (1, 2) for kind, data in course]
    fleet = FleetRecord(Stop(word, at, word), pause=Stop(word, at, word))
    fleet.reviews = [Review(word, Emergency(word, at, word, ()))]
    return store_of(folder, [host], events, fleet)


@pytest.fixture
def hostile(tmp_path):
    return troubled(tmp_path, HOSTILE)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return build(tmp_path_factory.mktemp("large") / "store.db", hosts=1100, days=20, days_between_faults=30)


def test_hostile_text_adds_nothing_to_the_page(hostile, tmp_path):
    page = Page(gpufleet(hostile, "report", "--html", "-"))
    plain = Page(gpufleet(troubled(tmp_path / "plain", "word"), "report", "--html", "-"))
    assert page.tags == plain.tags
    assert {name for name, _ in page.attributes} == {name for name, _ in plain.attributes}
    assert page.text.count("<script>alert(1)</script><img src=x onerror=y> {{ 7*191 }}") > 15


@pytest.mark.parametrize("word", [HOSTILE, "+1+1", "-1+1", "@SUM(A1)", " \t=1+1", "\r\n=1+1", "\u200b=1+1"])
def test_no_cell_is_a_formula(tmp_path, word):
    _, *incidents = csv.DictReader(io.StringIO(text := gpufleet(troubled(tmp_path, word), "report", "--csv", "-")))
    assert len(text.splitlines()) == 4
    assert all(re.match("'[-=+@]", row[column]) for row in incidents for column in ("host", "cause"))


def test_hostile_text_stays_one_label(hostile):
    found = metrics(hostile)
    assert (found["gpus", HOSTILE], found["hosts_faulty", HOSTILE], found["breaker_open",]) == (8, 1, 1)


@pytest.mark.parametrize("command", ["report", "map"])
def test_hostile_text_is_no_markup_or_control_sequence_in_the_terminal(hostile, command):
    printed = gpufleet(hostile, command)
    assert "{{ 7*191 }} [bold]$(id)" in printed
    assert "\x1b" not in printed


def test_the_page_loads_and_runs_nothing(large):
    page = Page(html := gpufleet(large, "report", "--html", "-"))
    assert not {"script", "link", "img", "iframe"} & set(page.tags)
    assert not re.search(r"url\(|@import|https?:|src=", html)


def test_a_large_fleet_is_a_small_page_that_names_each_host_in_trouble(large):
    page = Page(gpufleet(large, "report", "--html", "-"))
    out = {host.name: host.state.replace("_", " ") for host in large.records().hosts.values() if host.incident}
    assert out
    assert all(f"{name}: {state}" in page.text for name, state in out.items())
    assert page.tags.count("rect") == 3 * len(out)
    quiet_racks = 69 - len({large.hosts([name])[name].domains[0] for name in out})
    assert f"Not drawn: {quiet_racks} racks, with 0 of" in page.text
    assert "on the period before" in page.text


def test_a_period_is_not_compared_with_one_that_the_log_only_partly_covers(large):
    assert as_json(large, "report", "--since", "14d")["previous"] is None


def test_burn_in_shows_each_device_once_against_its_own_model(tmp_path):
    def run(host, model, *speeds):
        results = [
            {"device": str(n), "verdict": "pass" if speed > 500 else "fail", "metrics": {"gemm_TFLOPS": speed, "C": 1}}
            for n, speed in enumerate(speeds)
        ]
        data = {"results": results, "seconds": HOUR, "gpus": 2, "model": model, "burn_in": "may"}
        return Event(time.time(), "tests", "", host, data=data)

    runs = [run("a", "H100", 1, 1), run("a", "H100", 600, 610), run("b", "H100", 300, 600), run("c", "B200", 1500)]
    report = as_json(store := store_of(tmp_path, events=runs), "report")
    assert [(one["model"], one["count"], one["median"]) for one in report["burn_in"]] == [
        ("H100", 4, 600),
        ("B200", 1, 1500),
    ]
    assert (report["scorecard"]["testing_gpu_hours"], report["scorecard"]["faults_caught_by_tests"]) == (8, 2)
    assert "Slowest: b 0, at 50.0%" in Page(gpufleet(store, "report", "--html", "-")).text


def test_series_do_not_grow_with_the_fleet(tmp_path):
    hosts = [HostRecord(f"n{n}", pool=f"pool-{n}", gpus=8, swept_at=time.time()) for n in range(500)]
    gpus = {key[1]: value for key, value in metrics(store_of(tmp_path, hosts)).items() if key[0] == "gpus"}
    assert (len(gpus), gpus[OTHERS], sum(gpus.values())) == (MOST_VALUES + 1, 450 * 8, 500 * 8)


def test_hosts_that_nobody_could_check_do_not_look_healthy(tmp_path):
    at = time.time() - 3 * DAY
    hosts = [
        HostRecord("blind", swept_at=at, unknown={"gpu": "NVML hangs", "checkpoint:/a": "", "checkpoint:/b": ""}),
        HostRecord("missed", gpus=8, swept_at=at - 2 * HOUR),
        HostRecord("gone", gpus=8, swept_at=at - 2 * DAY),
    ]
    found = metrics(store := store_of(tmp_path, hosts))
    assert found["last_sweep_timestamp_seconds",] == pytest.approx(at, abs=1)
    assert found["hosts_unchecked", "gpu"] == found["hosts_unchecked", "checkpoint"] == found["hosts_missed",] == 1
    page = Page(gpufleet(store, "report", "--html", "-"))
    assert "The last sweep was 3d ago. 1 of 2 hosts could not be fully checked." in page.text
    assert ("title", "blind: unchecked") in page.attributes


def test_an_empty_store_says_that_nothing_is_known(tmp_path):
    report = as_json(store := store_of(tmp_path), "report", "--since", "all")
    assert (report["scorecard"]["incidents"], report["availability"], report["incidents"]) == (0, None, [])
    write_html(store, tmp_path / "report.html")
    for text in (gpufleet(store, "report"), gpufleet(store, "map"), (tmp_path / "report.html").read_text()):
        assert "No sweep has run" in text
    assert len(gpufleet(store, "report", "--csv", "-").splitlines()) == 2
    assert metrics(store)["last_sweep_timestamp_seconds",] == 0


def test_a_file_is_replaced_whole_and_only_when_the_store_could_be_read(hostile, tmp_path):
    (folder := tmp_path / "textfiles").mkdir()
    (file := folder / "gpufleet.prom").write_text("old")
    file.chmod(0o664)
    with file.open() as reader:
        assert gpufleet(hostile, "report", "--metrics", file) == ""
        assert reader.read() == "old"
    written = file.read_text()
    hostile.location.file.write_text("not a database" * 100)
    with pytest.raises(StoreError):
        gpufleet(hostile, "report", "--metrics", file)
    assert "gpufleet_breaker_open 1" in written
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode), [*folder.iterdir()]) == (written, 0o664, [file])


def test_a_pipe_is_written_to_and_not_replaced(hostile, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        gpufleet(hostile, "report", "--csv", pipe)
        assert reader.read().startswith('"row"')


BAD = {
    "since without a unit": (["report", "--since", "7"], "Give a duration"),
    "since in the future": (["report", "--since", "2999-01-01"], "not in the past"),
    "no such folder": (["report", "--html", "nowhere/report.html"], "nowhere/report.html cannot be written: No such"),
    "a folder": (["report", "--html", "."], "Is a directory"),
    "the store itself": (["report", "--csv", "store.db"], "is the store"),
    "two formats in one stream": (["report", "--json", "--csv", "-"], "Only one format"),
    "a misspelt host": (["map", "wrod"], "Did you mean word?"),
    "a broken query": (["map", "--query", "hosts[?"], "The query fails"),
    "a query of the wrong type": (["map", "--query", "sum(hosts)"], "The query fails"),
}


@pytest.mark.parametrize(("arguments", "message"), BAD.values(), ids=list(BAD))
def test_bad_input_is_named(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=re.escape(message)):
        gpufleet(troubled(tmp_path, "word"), *arguments)


def test_a_period_as_people_type_it():
    now = datetime(2026, 3, 8).timestamp()
    for text in ("7d", " 7D ", "7 days", "1w", "168h", "2026-03-01", "2026-03-01 00:00", "2026-03-01t00:00"):
        assert parse_since(text, now) == datetime(2026, 3, 1).timestamp(), text
    assert parse_since("All", now) is parse_since("99999d", now) is None


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("0123456789-:.+ dhwTZe", max_size=24))
def test_any_period_is_in_the_past_or_refused(text):
    try:
        since = parse_since(text, 1.8e9)
    except InputError:
        return
    assert since is None or 0 < since < 1.8e9


def test_the_alerts_and_the_manual_use_only_metrics_that_exist(large):
    served = set(re.findall(r"# TYPE (\w+)", gpufleet(large, "report", "--metrics", "-")))
    assert set(re.findall(r"gpufleet_\w+", (RULES / "alerts.yml").read_text())) <= served
    documented = set(re.findall(r"`(gpufleet_\w+)", (ROOT / "docs/reports.md").read_text()))
    assert {name for name in served if not name.startswith("gpufleet_day_")} <= documented


@pytest.mark.lab
def test_promtool_accepts_the_rules_and_the_metrics(hostile):
    subprocess.run(["promtool", "check", "rules", RULES / "alerts.yml"], check=True)
    subprocess.run(["promtool", "test", "rules", RULES / "alerts_test.yml"], check=True)
    served = gpufleet(hostile, "report", "--metrics", "-")
    subprocess.run(["promtool", "check", "metrics"], input=served, text=True, check=True)
