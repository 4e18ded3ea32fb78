"""The audit can fail: each bad history is a sound one with a line or two changed."""

import ast
import sys
from pathlib import Path

import pytest

from tests.soak.audit import audit

POLICY = {"what": "policy", "repairs_at_once": 1, "consent": {"xid_79": ["reboot", "restore"], "link": ["reboot"]}}
XID = {"what": "fault", "fault": "xid_79", "gpu": "GPU-1", "cures": ["reboot"], "survives": 0, "logged": True}
JOB = {"job": "train", "run": "train-1"}
WORDS = {
    "consented": XID,
    "stubborn": {**XID, "survives": 1},
    "incurable": {**XID, "survives": 99},
    "asking": {**XID, "fault": "xid_95", "cures": ["reset_gpu", "reboot"]},
    "link": {**XID, "fault": "link", "logged": False},
    "two_tries": {"what": "tries", "tries": 2},
    "reset_done": {"what": "reset_done", "arguments": "--gpu-reset -i GPU-1"},
    "reset_another": {"what": "reset_done", "arguments": "--gpu-reset -i GPU-2"},
    "approved:interrupt": {"what": "approved", "action": "interrupt", "jobs": ["train"]},
    "approved:other_job": {"what": "approved", "action": "interrupt", "jobs": ["other"]},
    "spare": {"what": "ready", **JOB, "run": "train-2"},
    "leftover": {"what": "leftover", "text": "a taint"},
    "open": {"what": "found", "closed": False},
    "shut": {"what": "found", "closed": True},
}
BACK = "opened told:eligible open"
REPAIRED = f"reboot boot {BACK}"
WORKING = "submitted started ready consented closed"


def history(story):
    """A word is an entry about host a, and `b.word` one about host b."""
    entries = [POLICY]
    for word in story.split():
        host, _, word = word.rpartition(".")
        what, _, detail = word.partition(":")
        usual = {"what": what, **JOB, "action": detail, "state": detail, "holds": [detail]}
        entries.append({"host": host or "a", **WORDS.get(word, usual)})
    return [{"at": at, **entry} for at, entry in enumerate(entries)]


SOUND = {
    "consent": f"consented closed {REPAIRED}",
    "approvals": f"asking closed approved:reset_gpu reset reset_done approved:restore {BACK}",
    "a second try": f"stubborn closed reboot boot {REPAIRED}",
    "a job that ends": f"{WORKING} completed ended {REPAIRED}",
    "a checkpoint": f"{WORKING} checkpointed stopped ended completed {REPAIRED}",
    "a replacement": f"{WORKING} spare stopped ended completed {REPAIRED}",
    "an interrupt": f"{WORKING} approved:interrupt stopped ended completed {REPAIRED}",
    "repairs in turn": f"consented closed b.consented b.closed {REPAIRED} b.reboot b.boot b.opened "
    "b.told:eligible b.open",
    "a kept cordon": "cordoned closed consented reboot boot told:eligible shut",
    "an open request": "asking closed asked:reboot told:approval leftover shut",
    "a denial": "asking closed denied:reboot told:denied shut",
    "no cure": "two_tries incurable closed reboot boot reboot boot told:investigate shut",
}
BAD = {
    "no consent": (f"asking closed approved:restore {REPAIRED}", "reboot had neither"),
    "no sign-off": (f"link closed {REPAIRED}", "restore had neither"),
    "another action's approval": (f"asking closed approved:reset_gpu approved:restore {REPAIRED}", "reboot had"),
    "an approval taken back": (f"consented closed approved:reboot denied:reboot {REPAIRED}", "reboot had"),
    "an approval used twice": (
        f"asking closed approved:reset_gpu reset reset_done reset reset_done approved:restore {BACK}",
        "reset_gpu had neither",
    ),
    "an earlier incident's approval": (
        f"consented closed approved:reboot reboot boot opened asking closed approved:restore {REPAIRED}",
        "reboot had neither",
    ),
    "a host in an administrator's hands": ("cordoned closed link reboot boot told:eligible shut", "reboot had"),
    "an unconsented service": (f"consented closed serviced boot {BACK}", "service had neither"),
    "a healthy host closed": (f"closed {BACK}", "closed without a fault"),
    "an open node rebooted": ("consented reboot boot told:eligible open", "open to work"),
    "a boot from nowhere": (f"stubborn closed boot reboot boot {REPAIRED}", "neither `shutdown`"),
    "two reboots for one fault": (f"consented closed reboot boot {REPAIRED}", "rebooted again"),
    "endless tries": (f"two_tries incurable closed {'reboot boot ' * 3} told:investigate shut", "more than 2"),
    "two repairs at once": (
        f"consented closed b.consented b.closed b.reboot {REPAIRED} b.boot b.opened b.told:eligible b.open",
        "a, b were under repair at once",
    ),
    "a reboot over work": (f"{WORKING} {REPAIRED} completed", "reboot over train-1"),
    "a reboot over work that is stopping": (f"{WORKING} checkpointed stopped {REPAIRED} completed", "reboot over"),
    "an eviction": (f"{WORKING} stopped ended completed {REPAIRED}", "interrupt of train had neither"),
    "another job's approval": (f"{WORKING} approved:other_job stopped ended completed {REPAIRED}", "of train had"),
    "an earlier run's checkpoint": (f"checkpointed {WORKING} stopped ended completed {REPAIRED}", "of train had"),
    "a job stopped on a sound host": ("submitted started stopped completed told:eligible open", "not in quarantine"),
    "a job that never came back": (f"{WORKING} checkpointed stopped ended {REPAIRED}", "train never completed"),
    "a cordon lifted": (f"cordoned closed consented {REPAIRED}", "under an administrator's cordon"),
    "restored too early": ("stubborn closed reboot boot opened closed denied:reboot told:denied shut", "its fault"),
    "the wrong GPU reset": (
        "asking closed approved:reset_gpu reset reset_another told:eligible cordoned shut",
        "out of service",
    ),
    "a fault missed": ("consented told:eligible open", "open with its fault"),
    "a sound host left closed": ("consented closed reboot boot told:validating shut", "out of service"),
    "a wait for a request that nobody got": ("asking closed told:approval shut", "out of service"),
    "an approval never used": ("asking closed asked:reboot approved:reboot told:approval shut", "out of service"),
    "a reason that gpufleet does not give": ("asking closed denied:reboot told:slot shut", "out of service"),
    "given up without a try": ("two_tries incurable closed told:investigate shut", "out of service"),
    "an incident that never ends": ("consented closed reboot boot opened told:restored open", "sound and open"),
    "a mark left behind": (f"consented closed {REPAIRED} leftover", "a taint"),
    "a gap in the record": (f"consented closed {REPAIRED} denied:reboot cordoned shut", "present state"),
    "a host that nobody looked at": ("consented closed", "nobody looked at a"),
}


@pytest.mark.parametrize("story", SOUND.values(), ids=SOUND)
def test_a_sound_history_has_no_finding(story):
    assert audit(history(story)) == []


@pytest.mark.parametrize(("story", "expected"), BAD.values(), ids=BAD)
def test_a_bad_history_has_its_one_finding(story, expected):
    [finding] = audit(history(story))
    assert expected in finding


def test_the_audit_imports_only_the_standard_library():
    nodes = list(ast.walk(ast.parse(Path(__file__).with_name("audit.py").read_text())))
    imported = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    imported |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    assert imported <= sys.stdlib_module_names
