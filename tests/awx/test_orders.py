"""The everyday orders through a playbook, and the counts that a sweep hands on."""

import json
from dataclasses import replace

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.records import Records
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.standing import standing
from tests.awx.objects import unsafe_yaml
from tests.site import Site

# In this order, on a host that waits for approval. Each has its options, and a part of its answer.
STORY = [
    ({"name": "pasue"}, "Did you mean pause?"),
    ({"name": "pause", "reason": " "}, "needs a reason"),
    ({"name": "resume", "host": "node-1"}, "takes no host"),
    ({"name": " Resume "}, "resumed the fleet"),
    ({"name": "reset-breaker", "reason": "Rolled back"}, "reset the circuit breaker: Rolled back"),
    ({"name": "dismiss", "dependency": "rack:1", "reason": "Fine"}, "No shared incident is open on rack:1"),
    ({"name": "emergency", "host": "node-1", "reason": "A day's work"}, "accepts: A day's work"),
    ({"name": "close_review", "host": "node-1", "reason": "Right call"}, "review of the emergency: Right call"),
    ({"name": "silence", "host": "node-1", "fault": "xid_48", "duration": 3, "reason": "Known"}, "not a duration"),
    ({"name": "silence", "host": "node-1", "fault": "xid_48", "duration": "3d", "reason": "Known"}, "xid_48 for 3d"),
    ({"name": "false_positive", "host": "node-1", "reason": "A test line"}, "a false positive: A test line"),
    ({"name": "quarantine", "host": "node1", "reason": "Smoke"}, "Did you mean node-1?"),
    ({"name": "quarantine", "host": "node-1 ", "reason": "Smoke"}, "holds it in quarantine: Smoke"),
    ({"name": "release", "host": "node-1", "reason": "Dust"}, "without validation: Dust"),
    ({"name": "quarantine", "host": "node-1", "reason": "Fan"}, "holds it in quarantine: Fan"),
    ({"name": "serviced", "host": "node-1", "reason": "New fan"}, "finished its service: New fan"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    site = Site.standin(tmp_path_factory.mktemp("site"), 1, mode="approve", breaker_hosts=1)
    site.host.xid(79)
    site.sweep()
    site.asking = site.record()
    return site


def test_each_order_is_given_or_refused_with_its_cause(site):
    (site.folder / "survey.yml").write_text(unsafe_yaml({"order_name": "pause", "order_reason": "{{ 6 * 7 }}"}))
    site.playbook("order", "-e", "@survey.yml")
    assert site.store.records().fleet.pause.reason == "{{ 6 * 7 }}"

    loop = {"loop": [options for options, _ in STORY], "register": "given", "ignore_errors": True}
    shown = {"ansible.builtin.debug": {"msg": "ANSWERS {{ given.results | map(attribute='msg') | join('|') }}"}}
    out = site.play(tasks=[{"gpufleet.repair.order": "{{ item }}", **loop}, shown]).stdout
    for answer, (_, expected) in zip(out.rpartition("ANSWERS")[2].split("|"), STORY, strict=True):
        assert expected in answer
    assert site.state() == "under_repair"


def test_the_standing_stays_small_when_ten_thousand_hosts_ask(site):
    counts = standing(Records({f"node-{n}": replace(site.asking, name=f"node-{n}") for n in range(10_000)}))

    assert counts["open_requests"] == counts["hosts_by_state"]["awaiting_approval"] == 10_000
    assert counts["oldest_requests"][0] == {"host": "node-0", "action": "reboot", "force": False}
    assert len(json.dumps(counts)) < 5000
