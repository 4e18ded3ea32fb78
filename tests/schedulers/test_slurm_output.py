"""Slurm's output in shapes that the lab's release does not print. They were written from Slurm's source."""

import json
import re
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import SchedulerError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scheduler_settings import SchedulerPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.slurm import Slurm, gres
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.slurm.commands import inert
from ansible_collections.gpufleet.repair.plugins.plugin_utils.schedulers.slurm.hostlist import expand

# Put before Slurm's commands, it prints rows as sinfo and squeue do: each value as it is, then the field's suffix.
PRINTER = """
import json, re, sys
script = json.load(open(sys.argv[1]))
command = next(word for word in sys.argv if word in ("sinfo", "squeue", "scontrol", "scancel"))
print(*sys.argv[sys.argv.index(command):], file=open(sys.argv[1] + ".calls", "a"))
sys.stdout.write(script["before"])
asked = next((word[8:].split(",") for word in sys.argv if word.startswith("--nodes=")), None)
for row in (row for row in script.get(command, []) if not asked or row["NodeList"] in asked):
    print("".join(row[name] + suffix for name, suffix in re.findall(r"([\\w-]+):0([^,]*)", sys.argv[-1])))
sys.stdout.write(script["after"])
"""
NODE = {
    "NodeList": "n1",
    "NodeAddr": "n1",
    "PartitionName": "gpu",
    "StateComplete": "idle",
    "User": "Unknown",
    "Gres": "gpu:h100:8(S:0-1)",
    "GresUsed": "gpu:h100:0(IDX:N/A)",
    "Reason": "none",
    **dict.fromkeys(("Features", "Comment"), "(null)"),
}
JOB = {
    "JobID": "7",
    "JobArrayID": "7",
    "State": "RUNNING",
    "NodeList": "n1",
    "UserName": "ml",
    "Name": "train",
    "StartTime": "1700000000",
    "BatchFlag": "1",
    "Requeue": "1",
    "NumTasks": "4",
    "ReqNodes": "",
    "tres-alloc": "cpu=8,mem=64G,node=1,billing=8",
    **dict.fromkeys(("Reservation", "admin_comment", "Comment"), "(null)"),
    **dict.fromkeys(("HetJobID", "tres-per-node", "tres-per-job", "tres-per-task", "tres-per-socket"), "N/A"),
}
MARKED = {"Comment": "gpufleet-drained"}
quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


def cluster(folder, nodes=({},), jobs=(), before="", after=""):
    script = {"sinfo": [NODE | node for node in nodes], "squeue": [JOB | job for job in jobs]}
    (folder / "script").write_text(json.dumps(script | {"before": before, "after": after}))
    return Slurm(SchedulerPolicy(slurm_prefix=[sys.executable, "-IS", "-c", PRINTER, str(folder / "script")]))


def view(folder, node=None, jobs=(), **options):
    return cluster(folder, [node or {}], jobs, **options).survey(["n1"])["n1"]


def calls(folder):
    return (folder / "script.calls").read_text().splitlines()


# state, reason, comment -> closed, ours, ready
STATES = {
    "planned for a job": ("idle+planned", "none", {}, (False, False, True)),
    "reserved for maintenance": ("idle+maintenance+reserved", "none", {}, (False, False, True)),
    "a cloud node that is off": ("idle+cloud+powered_down", "none", {}, (False, False, False)),
    "a state from the future": ("sleeping+dynamic_norm", "none", {}, (False, False, False)),
    "our reason with Slurm's appended": (
        "down+drain+reboot_issued",
        "gpufleet: Xid 79 : reboot issued",
        {},
        (True, True, False),
    ),
    "our drain, not answering": ("down+drain+not_responding", "gpufleet: Xid 79", {}, (True, True, False)),
    "our reason replaced": (
        "idle+drain+invalid_reg",
        "gres/gpu count reported lower than configured (7 < 8)",
        MARKED,
        (True, True, False),
    ),
    "our reason replaced after a stuck job": (
        "idle+drain",
        "Kill task failed (JobId=7 StepId=0)",
        MARKED,
        (True, True, True),
    ),
    "Slurm's own drain": ("idle+drain", "Kill task failed", {}, (True, False, True)),
    "a person's reason over ours": ("idle+drain", "RMA; was gpufleet: Xid 79", MARKED, (True, False, True)),
    "Slurm's reasons in a row": (
        "down+drain",
        "gres/gpu:h100 count too low (7 < 8), Low RealMemory (reported:9 < 100.00% of configured:10) : Not responding",
        MARKED,
        (True, True, True),
    ),
    "a person's words after Slurm's": ("idle+drain", "Kill task failed, ask Ops first", MARKED, (True, False, True)),
    "a person's words like Slurm's": ("down", "Not responding to pings, see Ops", MARKED, (True, False, True)),
    "a health check's drain": ("idle+fail", "NHC: check_hw_ib", {}, (True, False, True)),
}


@pytest.mark.parametrize(("state", "reason", "more", "expected"), STATES.values(), ids=list(STATES))
def test_node_states(tmp_path, state, reason, more, expected):
    seen = view(tmp_path, {"StateComplete": state, "Reason": reason, **more})
    assert (seen.closed, seen.ours, seen.ready) == expected
    assert bool(seen.theirs) == (seen.closed and not seen.ours)


@pytest.mark.parametrize(("reason", "drained"), [("Not responding", True), ("Not responding to pings, see Ops", False)])
def test_an_outage_that_slurm_may_end_by_itself_is_drained(tmp_path, reason, drained):
    cluster(tmp_path, [{"StateComplete": "down+not_responding", "Reason": reason}]).block({"n1": "unreachable"})
    assert any("State=DRAIN" in call for call in calls(tmp_path)) == drained


def test_a_drain_that_does_not_read_back_has_failed(tmp_path):
    assert cluster(tmp_path).block({"n1": "Xid 79"}) == {"n1": "Slurm did not keep the drain."}


@pytest.mark.parametrize("state", ["allocated+powering_up", "mixed+cloud+powered_down"])
def test_a_node_that_boots_for_a_job_is_not_drained_since_that_kills_the_job(tmp_path, state):
    assert "would kill" in cluster(tmp_path, [{"StateComplete": state}]).block({"n1": "unreachable"})["n1"]
    assert not any("scontrol" in call for call in calls(tmp_path))


@pytest.mark.parametrize(("state", "update"), [("idle+drain+reboot_requested", "UNDRAIN"), ("down+drain", "RESUME")])
def test_lifting_our_drain_does_not_cancel_a_reboot_that_someone_ordered(tmp_path, state, update):
    cluster(tmp_path, [{"StateComplete": state, "Reason": "gpufleet: Xid 79"}]).unblock("n1")
    assert calls(tmp_path)[1:] == [f"scontrol update NodeName=n1 State={update}"]


@pytest.mark.parametrize(("reservation", "work"), [("gpufleet-canary-n1", 0), ("(null)", 1)])
def test_a_job_is_our_canary_only_in_our_reservation(tmp_path, reservation, work):
    assert len(view(tmp_path, MARKED, [{"Name": "gpufleet-canary-n1", "Reservation": reservation}]).work) == work


H100 = "gpu:h100:8(S:0-1),shard:h100:32(S:0-1)"
MIG = "gpu:nvidia_a100_3g.20gb:1(S:0),gpu:nvidia_a100_1g.5gb:4(S:0)"
GPUS = {
    "22.05, per node": (H100, {"tres-per-node": "gres:gpu:h100:2"}, 2),
    "no count means one": (H100, {"tres-per-node": "gres:gpu"}, 1),
    "a type and no count": (H100, {"tres-per-node": "gres/gpu:h100"}, 1),
    "23.02, per node": (H100, {"tres-per-node": "gres/gpu:2,gres/nvme:1"}, 2),
    "23.11, per task": (H100, {"tres-per-task": "cpu=2,gres/gpu=1"}, 4),
    "per job, over two nodes": (H100, {"tres-per-job": "gres/gpu:6", "NodeList": "n[1-2]"}, 3),
    "accounted by type and in all": (H100, {"tres-alloc": "cpu=8,gres/gpu=4,gres/gpu:h100=4,gres/gpumem=0"}, 4),
    "shards": (H100, {"tres-per-node": "gres/shard:2"}, 0.5),
    "MPS": ("gpu:2,mps:200", {"tres-per-node": "gres/mps:25"}, 0.25),
    "MPS in thousands": ("gpu:2,mps:2K", {"tres-per-node": "gres/mps:512"}, 0.5),
    "a MIG slice": (MIG, {"tres-per-node": "gres/gpu:nvidia_a100_3g.20gb:1"}, 3 / 7),
    "any MIG slice": (MIG, {"tres-per-node": "gres/gpu:1"}, 1 / 5),
    "an A30's slice": ("gpu:2g.12gb:2", {"tres-per-node": "gres/gpu:2g.12gb:1"}, 0.5),
    "no GPU": (H100, {}, 0),
}


@pytest.mark.parametrize(("offered", "job", "gpus"), GPUS.values(), ids=list(GPUS))
def test_a_jobs_physical_gpus(tmp_path, offered, job, gpus):
    (work,) = view(tmp_path, {"Gres": offered}, [job]).work
    assert work.gpus == pytest.approx(gpus)


def test_a_job_alone_on_a_node_has_all_that_the_node_has_given_out(tmp_path):
    (work,) = view(tmp_path, {"GresUsed": "gpu:(null):8(IDX:0-3,4-7),shard:0(0/4,0/4)"}, [{}]).work
    assert work.gpus == 8


def test_slices_are_not_counted_as_gpus(tmp_path):
    slurm = cluster(tmp_path, [{"Gres": MIG}, {"NodeList": "cpu1", "Gres": "(null)"}])
    assert [(node.name, node.gpus, node.address) for node in slurm.gpu_nodes()] == [("n1", 1, "")]
    assert slurm.survey(["n1"])["n1"].gpus is None


OPTED_IN = "gpufleet: checkpoint=/mnt/run signal=USR1"
CLASSES = {
    "a folder and a signal": ({"Comment": OPTED_IN}, "checkpointable", "/mnt/run"),
    "the same on many nodes": ({"Comment": OPTED_IN, "NodeList": "n[1-4]"}, "distributed", "/mnt/run"),
    "a signal that cannot be caught": ({"Comment": OPTED_IN.replace("USR1", "KILL")}, "batch", ""),
    "another tool's words": ({"Comment": "checkpoint=/mnt/run signal=USR1"}, "batch", ""),
    "inference has no replacement": ({"Comment": "gpufleet: class=inference"}, "batch", ""),
    "stateless, but never restarted": ({"Comment": "gpufleet: class=stateless", "Requeue": "0"}, "batch", ""),
    "salloc on many nodes": ({"BatchFlag": "0", "NodeList": "n[1-4]"}, "interactive", ""),
    "a batch job that was requeued before": ({"Comment": OPTED_IN, "BatchFlag": "2"}, "checkpointable", "/mnt/run"),
}


@pytest.mark.parametrize(("job", "kind", "checkpoint"), CLASSES.values(), ids=list(CLASSES))
def test_classes(tmp_path, job, kind, checkpoint):
    (work,) = view(tmp_path, jobs=[job]).work
    assert (work.kind, work.checkpoint) == (kind, checkpoint)


def test_suspended_jobs_are_work_and_pending_ones_are_not(tmp_path):
    jobs = [{"State": "SUSPENDED"}, {"JobID": "8", "JobArrayID": "8_[1-99%4]", "State": "PENDING", "NodeList": ""}]
    assert [work.id for work in view(tmp_path, jobs=jobs).work] == ["7"]


def test_a_busy_node_never_looks_empty(tmp_path):
    assert "PrivateData" in view(tmp_path, {"StateComplete": "mixed+drain"}).error
    assert [work.leaving for work in view(tmp_path, {"StateComplete": "idle+completing+drain"}).work] == [True]


def test_an_answer_that_is_empty_or_cut_short_is_an_error(tmp_path):
    with pytest.raises(SchedulerError, match="lists no nodes"):
        cluster(tmp_path, nodes=[]).gpu_nodes()
    assert "no node n1" in cluster(tmp_path, nodes=[]).survey(["n1"])["n1"].error
    with pytest.raises(SchedulerError, match="unexpected: n2"):
        view(tmp_path, after="n2")
    with pytest.raises(SchedulerError, match=r"could not be run.*no-such-wrapper"):
        Slurm(SchedulerPolicy(slurm_prefix="no-such-wrapper")).survey(["n1"])


def test_a_login_scripts_output_is_named_and_never_read_as_a_node(tmp_path):
    with pytest.raises(SchedulerError, match="unexpected: Welcome"):
        cluster(tmp_path, before="Welcome\r\n\r\n").gpu_nodes()


def test_a_survey_reads_nodes_in_batches_and_only_those_that_it_needs(tmp_path):
    names = [f"n{number}" for number in range(1, 1001)]
    job = {"NodeList": "n[1-3]", "tres-per-node": "gres/gpu:8"}
    slurm = cluster(tmp_path, [{"NodeList": name} for name in names], [job])
    views = slurm.survey(names)
    assert [len(seen.work) for seen in views.values()] == [1] * 3 + [0] * 997
    assert [call.split()[0] for call in calls(tmp_path)] == ["sinfo", "sinfo", "squeue"]

    assert slurm.survey(["n1"])["n1"].work == views["n1"].work
    assert re.findall(r"--nodes=(\S+)", " ".join(calls(tmp_path)[3:])) == ["n1,n1", "n2,n2,n3"]


@settings(quick, max_examples=15)
@given(text=st.lists(st.text() | st.sampled_from(["\n", "|", "@", "8", "n1", "(null)", "JobId=8"])).map("".join))
def test_no_text_hides_a_job_or_changes_its_fields(tmp_path_factory, text):
    jobs = [{"Name": text, "Comment": text, "admin_comment": text}, {"JobID": "8"}]
    seen = view(tmp_path_factory.mktemp("slurm"), {"Reason": text, "Comment": text}, jobs)
    assert [(work.id, work.owner, work.started_at) for work in seen.work] == [("7", "ml", 1.7e9), ("8", "ml", 1.7e9)]
    assert seen.work[0].name.isprintable()


@quick
@given(st.text())
def test_any_text_is_safe_to_parse_and_to_send(text):
    assert all(each.count >= 0 for each in gres.parse(f"gpu:{text}"))
    assert not set(inert(text)) & set("\n\"'`$;&|<>(){}=\\*?#")


@pytest.mark.parametrize(
    ("hostlist", "names"),
    [
        ("", []),
        ("gpu[08-10,012],login", ["gpu08", "gpu09", "gpu10", "gpu012", "login"]),
        ("r[1-2]n[9-10]-ib", ["r1n9-ib", "r1n10-ib", "r2n9-ib", "r2n10-ib"]),
    ],
)
def test_hostlists(hostlist, names):
    assert expand(hostlist) == names


@pytest.mark.parametrize("hostlist", ["gpu[1-3", "gpu[]", "gpu[a-c]", "gpu[1-3,+", "a,,b", "gpu[1-99999999999]"])
def test_a_broken_hostlist_is_an_error(hostlist):
    with pytest.raises(SchedulerError):
        expand(hostlist)


@quick
@given(st.lists(st.tuples(st.integers(0, 999), st.integers(0, 5)), min_size=1, max_size=5))
def test_a_hostlist_names_each_node_in_its_ranges(spans):
    hostlist = "n[{}]".format(",".join(f"{first:04}-{first + more:04}" for first, more in spans))
    assert expand(hostlist) == [f"n{first + step:04}" for first, more in spans for step in range(more + 1)]
