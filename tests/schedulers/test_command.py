"""The `command` scheduler, with executables that misbehave and with the stand-in that the drill uses."""

import hashlib
import json
import shlex
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scheduler_settings import SchedulerPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import Workload
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers import connect
from gpufleet.standin.scheduler import StandinError, StandinScheduler

IDLE = {"closed": False, "ours": False, "work": []}
JOB = Workload(id="1", name="job 1")


def running(argv, **settings):
    return connect(SchedulerPolicy(scheduler="command", scheduler_command=argv, **settings))


def answering(answer):
    return running(["printf", "%s", answer if isinstance(answer, str) else json.dumps(answer)])


def view(scheduler, node="a"):
    return scheduler.survey([node])[node]


@pytest.fixture
def site(tmp_path):
    return StandinScheduler.create(tmp_path / "scheduler", ["a", "b", "c"])


@pytest.fixture
def scheduler(site):
    return running(site.command, low_priority_queues="bulk")


def story(site):
    return [" ".join(filter(None, (entry["event"], entry["job"], entry["node"]))) for entry in site.journal]


BAD_ANSWERS = {
    "empty": ("", "printed no answer"),
    "text": ("all idle", "Invalid JSON"),
    "null": ("null", "should be an object"),
    "no nodes": ({}, "nodes: Field required"),
    "no work": ({"nodes": {"a": {"closed": False, "ours": False}}}, "nodes.a.work: Field required"),
    "misspelt": ({"nodes": {"a": {**IDLE, "wrok": [{"id": "1"}]}}}, "nodes.a.wrok"),
    "null work": ({"nodes": {"a": {**IDLE, "work": None}}}, "nodes.a.work"),
    "false as text": ({"nodes": {"a": {**IDLE, "closed": "false"}}}, "nodes.a.closed"),
    "negative": ({"nodes": {"a": {**IDLE, "work": [{"id": "1", "gpus": -1}]}}}, "work.0.gpus"),
    "its own error": ({"error": "the database is down", "nodes": {"a": IDLE}}, "failed: the database is down"),
    "declined": ({"unsupported": True}, "not supported"),
}


@pytest.mark.parametrize(("answer", "cause"), BAD_ANSWERS.values(), ids=BAD_ANSWERS)
def test_a_bad_answer_is_never_an_idle_node(answer, cause):
    with pytest.raises(SchedulerError, match=cause):
        view(answering(answer))


def test_a_node_that_is_left_out_has_failed():
    views = answering({"nodes": {"a": IDLE, "b": IDLE}, "errors": {"b": "no reply"}}).survey(["a", "b", "c"])
    assert [seen.error for seen in views.values()] == ["", "no reply", "The scheduler command said nothing of c."]
    assert list(answering({"blocked": ["a"]}).block({"a": "Xid 79", "b": "Xid 79"})) == ["b"]


def test_an_answer_from_windows_is_read_and_a_strange_class_is_unknown():
    work = [{"id": "1", "kind": " Batch"}, {"id": "2", "kind": "statless"}, {"id": "3", "kind": "process"}]
    answer = json.dumps({"nodes": {"a": {**IDLE, "work": work, "labels": {"gpufleet.io/x": "1", "y": "2"}}}}, indent=1)
    seen = view(answering("\ufeff" + answer.replace("\n", "\r\n")))
    assert [(each.name, each.kind) for each in seen.work] == [("1", "batch"), ("2", "unknown"), ("3", "unknown")]
    assert seen.labels == {"gpufleet.io/x": "1"}


def test_a_failure_is_quoted_but_the_arguments_are_not():
    with pytest.raises(SchedulerError, match=r"status 3: no licence$") as failure:
        running(["sh", "-c", "echo '{\"ok\": true}'; echo no licence >&2; exit 3", "--key=s3cret"]).unblock("a")
    assert "s3cret" not in str(failure.value)
    with pytest.raises(SchedulerError, match="failed"):
        answering({"ok": False}).unblock("a")


def test_a_missing_executable_is_bad_input(tmp_path):
    with pytest.raises(InputError, match=r"gpufleet_scheduler_command .*absent: No such file"):
        view(running([str(tmp_path / "absent")]))


def test_a_hung_executable_is_ended_with_its_children(tmp_path):
    hung = running(["sh", "-c", '(sleep 0.4; touch "$0") & wait', str(tmp_path / "lived")], scheduler_timeout="0.1s")
    with pytest.raises(SchedulerError, match=r"no answer in 0\.1 s"):
        hung.survey([f"node-{number}" for number in range(20_000)])  # More than a pipe holds.
    time.sleep(0.6)
    assert not (tmp_path / "lived").exists()


def test_only_verbs_whose_absence_is_harmless_may_be_declined():
    declining = answering({"unsupported": True})
    declining.notify("a", JOB, "Please leave.")
    declining.tidy("a")
    declining.set_admissions(True)
    for verb in (declining.replace, declining.evict):
        with pytest.raises(SchedulerError, match="not supported"):
            verb("a", JOB)


def test_a_block_holds_new_work_and_its_reason_stays_text(site, tmp_path):
    scheduler, reason = running(shlex.join(site.command)), f"$(touch {tmp_path}/ran) {{{{ 7 * 7 }}}}"
    assert list(scheduler.block({"a": reason, "absent": reason})) == ["absent"]
    scheduler.block({"a": reason})
    assert (view(scheduler).closed, view(scheduler).ours, site.submit("train")) == (True, True, "b")
    scheduler.unblock("a")
    assert story(site) == ["blocked a", "placed train b", "unblocked a"]
    assert (site.journal[0]["text"], (tmp_path / "ran").exists()) == (reason, False)


def test_an_administrator_has_the_last_word(site, scheduler):
    site.cordon("a")
    scheduler.block({"a": "Xid 79", "b": "Xid 79"})
    scheduler.unblock("a")
    site.uncordon("b")
    assert (site.closed("a"), view(scheduler).ours, bool(view(scheduler).theirs)) == (True, False, True)
    assert (view(scheduler, "b").closed, view(scheduler, "b").ours) == (False, True)


def test_a_job_checkpoints_and_moves(site, scheduler, tmp_path):
    site.submit("train", kind="checkpointable", checkpoint=str(tmp_path))
    scheduler.block({"a": "Xid 79"})
    [work] = view(scheduler).work
    scheduler.request_checkpoint("a", work, "t-1")
    files = {"weights.bin": hashlib.sha256((tmp_path / "weights.bin").read_bytes()).hexdigest()}
    assert json.loads((tmp_path / "gpufleet-checkpoint.json").read_text()) == {"token": "t-1", "files": files}
    scheduler.evict("a", work)
    scheduler.evict("a", work)
    assert story(site)[-2:] == ["evicted train a", "placed train b"]


def test_a_replica_is_replaced_once_there_is_room(site, scheduler):
    for name in ("serve", "x", "y"):
        site.submit(name, kind="inference")
    scheduler.block({"a": "Xid 79"})
    scheduler.replace("a", view(scheduler).work[0])
    assert not view(scheduler).work[0].replaced
    site.finish("y")
    assert view(scheduler).work[0].replaced
    scheduler.evict("a", view(scheduler).work[0])
    assert (site.where("serve"), site.where("serve-replacement")) == (None, "c")


def test_a_budget_holds_a_whole_group_until_forced(site, scheduler):
    site.submit("rank-0", group="train")
    site.submit("rank-1", group="train", budget="keep")
    scheduler.block({"a": "Xid 79"})
    [work] = view(scheduler).work
    with pytest.raises(SchedulerError, match="budget keep"):
        scheduler.evict("a", work)
    scheduler.evict("a", work, force=True)
    assert story(site)[3:5] == ["evicted rank-0 a", "evicted rank-1 b"]


def test_something_can_happen_between_two_surveys(site, scheduler):
    scheduler.block({"a": "Xid 79"})
    site.at_survey(2, "submit", "late", node="a")
    site.at_survey(3, "stop_answering")
    assert [len(view(scheduler).work) for _ in range(2)] == [0, 1]
    with pytest.raises(SchedulerError, match="does not answer"):
        view(scheduler)
    site.resume()
    scheduler.set_admissions(True)
    assert story(site) == ["blocked a", "placed late a", "paused"]


def test_concurrent_changes_are_all_kept(site, scheduler):
    with ThreadPoolExecutor(8) as threads:
        threads.map(lambda node: scheduler.block({node: "Xid 79"}), "bc")
        list(threads.map(lambda name: site.submit(str(name), node="a", gpus=0.5), range(16)))
    assert (len(view(scheduler).work), site.closed("b"), site.closed("c")) == (16, True, True)
    with pytest.raises(StandinError, match="no open node"):
        site.submit("one more", gpus=0.5)


def test_the_example_in_the_manual_works(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/command-scheduler.md").read_text()
    (tmp_path / "site.py").write_text(manual.split("```python\n")[1].split("```")[0])
    (tmp_path / "a/jobs").mkdir(parents=True)
    (tmp_path / "a/jobs/4711").touch()
    scheduler = running([sys.executable, "-I", str(tmp_path / "site.py"), str(tmp_path)])
    assert scheduler.block({"a": "Xid 79"}) == {}
    assert (view(scheduler).closed, [work.id for work in view(scheduler).work]) == (True, ["4711"])
    scheduler.unblock("a")
    assert not view(scheduler).closed


def test_without_a_scheduler_nodes_are_open_and_empty_and_nothing_can_be_evicted():
    nothing = connect(SchedulerPolicy())
    assert nothing.block({"a": "Xid 79"}) == {}
    assert (view(nothing).closed, view(nothing).work, view(nothing).error) == (False, (), "")
    with pytest.raises(SchedulerError, match="gpufleet_scheduler is none"):
        nothing.evict("a", JOB)
