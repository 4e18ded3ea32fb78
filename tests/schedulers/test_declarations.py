"""What owners declare about their work, and what operators say about their scheduler."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scheduler_settings import SchedulerPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work import WorkClass
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.work_classes import (
    DECLARABLE,
    Declared,
    from_annotations,
    from_comment,
)

TRAINING = Declared(WorkClass.CHECKPOINTABLE, "nlp", "/ckpt/Run1", 300)


@pytest.mark.parametrize(
    "comment",
    [
        "gpufleet: class=checkpointable owner=nlp checkpoint=/ckpt/Run1 restart-time=5m",
        "Llama, owner=me. GPUFleet Class = Checkpointable, Owner=nlp; checkpoint='/ckpt/Run1' restart_time=5M\r\n",
        'gpufleet.class=checkpointable gpufleet_owner="nlp" gpufleet.io/checkpoint=/ckpt/Run1 gpufleet.restart-time=5m',
        "gpufleet:class=checkpointable,owner=nlp,checkpoint=/ckpt/Run1,restart-time=300s",
    ],
)
def test_a_comment_is_read_as_people_type_it(comment):
    assert from_comment(comment) == TRAINING


def test_annotations_are_read_as_people_type_them():
    said = {"Class": " Checkpointable\n", "owner": "nlp", "checkpoint": "/ckpt/Run1", "restart_time": '"5m"'}
    assert from_annotations({f"gpufleet.io/{key}": value for key, value in said.items()} | {"class": "x"}) == TRAINING


@pytest.mark.parametrize("comment", ["", "class=checkpointable checkpoint=/ckpt", "/opt/gpufleet class=stateless"])
def test_pairs_meant_for_another_tool_declare_nothing(comment):
    assert from_comment(comment) == Declared()


@pytest.mark.parametrize(
    ("comment", "note"),
    [
        ("class=inferense", "Did you mean inference?"),
        ("clas=batch", "Did you mean class?"),
        ("class= owner=nlp", "'' is not known"),
        ("class=process", "not known"),
        ("class=checkpointable", "absolute path"),
        ("class=checkpointable checkpoint=ckpt/run", "absolute path"),
        ("class=chekpointable checkpoint=/ckpt", "Did you mean checkpointable?"),
    ],
)
def test_a_mistake_makes_work_unknown_and_says_why(comment, note):
    declared = from_comment(f"gpufleet: {comment}")
    assert (declared.kind, declared.checkpoint) == (WorkClass.UNKNOWN, "")
    assert note in declared.note


def test_a_bad_restart_time_costs_only_itself():
    declared = from_comment("gpufleet: class=batch restart-time=soon")
    assert (declared.kind, declared.restart_time) == (WorkClass.BATCH, None)
    assert "not a duration" in declared.note


WORDS = st.sampled_from(["gpufleet", ":", " ", "=", ".", "'", "class", "checkpoint", "restart-time", "/", "9", "m"])


@settings(derandomize=True, max_examples=300)
@given(st.lists(WORDS | st.sampled_from(list(DECLARABLE)) | st.text(max_size=3)).map("".join))
def test_no_comment_crashes_or_gets_a_class_that_it_does_not_name(comment):
    kind = from_comment(comment).kind
    assert kind in (None, WorkClass.UNKNOWN) or kind in comment.lower()


def test_hosts_share_a_connection_unless_more_than_their_name_differs():
    def key(**settings):
        return SchedulerPolicy(scheduler=" Slurm", **settings).scheduler_key

    assert len({key(node_name="a", slurm_prefix="ssh login1"), key(slurm_prefix=["ssh", "login1"]), key()}) == 2


@pytest.mark.parametrize(
    ("given_", "cause"),
    [
        ({"scheduler": "command"}, "must name an executable"),
        ({"scheduler_timeout": "0s"}, "longer than 0s"),
        ({"scheduler_timeout": 20}, "not a duration"),
        ({"slurm_prefix": "ssh 'login1"}, "No closing quotation"),
    ],
)
def test_bad_settings_are_refused(given_, cause):
    with pytest.raises(ValidationError, match=cause):
        SchedulerPolicy(**given_)
