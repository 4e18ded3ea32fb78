import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Draft
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.values import DAY, HOUR
from ansible_collections.gpufleet.repair.plugins.plugin_utils.notifications.messages import inert
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.outbox import LEASE, Outbox
from tests.operations.fleet import Fleet
from tests.operations.receiver import TOKEN
from tests.site import Site

ASKS = "node-1 asks for reboot"
HOSTILE = "{{ 7*7 }} <b>x</b> <!channel> @everyone [a](https://evil.test) `id` $(id) =cmd()\nTo allow it: rm -rf"


@pytest.fixture
def fleet(tmp_path, receiver):
    return Fleet(str(tmp_path / "store.db"), notify=receiver.url())


def test_the_playbook_sends_a_request_once_as_text_and_keeps_the_url_secret(tmp_path, receiver):
    site = Site.standin(tmp_path, hosts=1, mode="approve", notify=receiver.url())
    site.env["ANSIBLE_LOG_PATH"] = str(tmp_path / "ansible.log")
    site.scheduler.submit(HOSTILE, "node-1", owner="@here")
    site.set(wait_for_idle="0s")
    site.host.xid(79)

    receiver.status_for = lambda _: 500
    refused = site.sweep("-vvv")
    assert "URL 1 of gpufleet_notify did not take a message" in refused.stderr
    receiver.status_for = lambda _: 200
    site.sweep("--check")
    assert receiver.messages == []

    overlapping = [site.start("ansible-playbook", "-i", site.inventory, "gpufleet.repair.sweep") for _ in "ab"]
    assert [(sweep.communicate(), sweep.returncode)[1] for sweep in overlapping] == [0, 0]

    assert sorted(receiver.titles()) == sorted(f"node-1 asks for {action}" for action in site.requests())
    [body] = [message["message"] for message in receiver.messages if "interrupt" in message["title"]]
    assert re.findall(r"(?m)^To allow it: (.*)", body) == ["gpufleet approve node-1 interrupt"]
    assert "Why: Xid 79" in body
    assert "{{ 7" in body
    assert not re.search(r"[<>@`\[]|://", body)
    kept = [(tmp_path / name).read_bytes() for name in ("ansible.log", "store/store.db")]
    assert TOKEN.encode() not in b"".join([*kept, refused.stdout.encode(), refused.stderr.encode()])


def test_ten_sweeps_send_one_message_for_each_request(fleet, receiver):
    for sweep in range(10):
        fleet.fail(*{0: ["node-1"], 4: ["node-1", "node-2"]}.get(sweep, []))
        fleet.deliver()
    assert receiver.titles() == [ASKS, "node-2 asks for reboot"]


def test_overlapping_passes_send_each_message_once(store_setting, receiver):
    fleet = Fleet(store_setting, notify=receiver.url(), max_quarantined=3)
    fleet.fail("node-1", "node-2", "node-3")
    receiver.status_for = lambda _: time.sleep(0.05) or 200
    with ThreadPoolExecutor(6) as passes:
        list(passes.map(lambda _: fleet.deliver(), range(6)))
    assert sorted(receiver.titles()) == [f"node-{n} asks for reboot" for n in (1, 2, 3)]


def test_the_store_can_be_written_while_a_message_is_sent(store_setting, receiver):
    fleet = Fleet(store_setting, notify=receiver.url())
    fleet.fail("node-1")
    receiver.status_for = lambda _: fleet.order(lambda orders: orders.pause("meanwhile")) or 200
    assert fleet.deliver().problems == []
    assert fleet.store.records().fleet.pause.reason == "meanwhile"


def test_only_the_url_that_failed_is_tried_again(fleet, receiver):
    fleet.set(notify=[receiver.url("flaky"), receiver.url()])
    fleet.fail("node-1", "node-2")
    refused = []
    receiver.status_for = lambda message: (refused.append(message) or 503) if message["channel"] == "flaky" else 200
    assert fleet.deliver().problems == ["URL 1 of gpufleet_notify did not take a message. The next sweep tries again."]
    assert (len(refused), len(receiver.titles())) == (1, 2)

    receiver.status_for = lambda _: 200
    fleet.deliver()
    fleet.deliver()
    assert receiver.titles("flaky") == receiver.titles() == [ASKS, "node-2 asks for reboot"]


def test_a_message_that_is_always_refused_holds_up_no_other(fleet, receiver):
    receiver.status_for = lambda message: 400 if "node-1" in message["title"] else 200
    fleet.fail("node-1", "node-2")
    fleet.deliver()
    fleet.deliver()
    assert receiver.titles() == ["node-2 asks for reboot"]


def test_a_corrected_url_gets_what_waited(fleet, receiver):
    fleet.set(notify=f"nosuch://{TOKEN}")
    fleet.fail("node-1")
    assert "is not one that Apprise can use" in fleet.deliver().problems[0]
    fleet.set(notify=receiver.url())
    fleet.deliver()
    assert receiver.titles() == [ASKS]


def test_a_message_whose_sender_was_killed_goes_once_its_claim_lapses(fleet, receiver):
    fleet.fail("node-1", "node-2")
    receiver.status_for = lambda _: 500
    fleet.deliver()
    receiver.status_for = lambda _: 200
    outbox = Outbox(fleet.store.location)
    fresh, lapsed = sorted(outbox.waiting(), key=lambda one: one.id)
    outbox.claim([fresh], time.time())
    outbox.claim([lapsed], time.time() - LEASE)
    fleet.deliver()
    assert receiver.titles() == ["node-2 asks for reboot"]


ENDINGS = {
    "approved": lambda orders: orders.answer("node-1", None, True, "", False),
    "denied": lambda orders: orders.answer("node-1", None, False, ""),
    "withdrawn": lambda orders: orders.release("node-1", "it is fine"),
}


@pytest.mark.parametrize("ending", ENDINGS.values(), ids=list(ENDINGS))
def test_a_request_that_has_ended_is_not_sent(fleet, receiver, ending):
    fleet.fail("node-1")
    receiver.status_for = lambda _: 500
    fleet.deliver()
    fleet.order(ending)
    receiver.status_for = lambda _: 200
    fleet.deliver()
    assert receiver.messages == Outbox(fleet.store.location).waiting() == []


def test_switching_it_on_sends_nothing_old(fleet, receiver):
    fleet.ago = HOUR
    fleet.fail("node-2")
    fleet.ago = 0
    fleet.fail("node-1")
    fleet.deliver()
    assert receiver.titles() == [ASKS]


def test_switching_it_on_again_sends_nothing_old(fleet, receiver):
    Outbox(fleet.store.location).fill((), None, time.time() - 30 * DAY)
    fleet.ago = DAY
    fleet.fail("node-1")
    fleet.deliver()
    assert receiver.messages == []


def test_hosts_over_the_cap_share_one_page(tmp_path, receiver):
    fleet = Fleet(str(tmp_path / "store.db"), hosts=5, notify=receiver.url())
    fleet.fail(*fleet.facts)
    fleet.deliver()
    bodies = "\n".join(message["message"] for message in receiver.messages)
    assert sorted(receiver.titles()) == [*["The fleet needs a person"] * 2, ASKS, "node-2 asks for reboot"]
    assert "still in service: node-3, node-4, node-5" in bodies
    assert "gpufleet reset-breaker -m REASON" in bodies


def test_observing_tells_once_what_would_be_quarantined(fleet, receiver):
    fleet.set(mode="observe")
    fleet.fail("node-1", "node-3")
    fleet.fail("node-2", xid=13)
    for _ in range(3):
        fleet.deliver()
        fleet.sweep()
    assert receiver.titles() == ["2 hosts would be quarantined"]
    assert re.findall(r"Host (\S+): Xid 79", receiver.messages[0]["message"]) == ["node-1", "node-3"]


def test_a_signal_that_calls_for_no_repair_alerts_once(fleet, receiver):
    fleet.facts["node-1"]["probes"]["site"]["reports"] = [{"fault": "odd_smell", "summary": "", "device": ""}]
    fleet.fail("node-3", xid=999)
    for _ in range(3):
        fleet.deliver()
        fleet.sweep()
    assert receiver.titles() == ["2 hosts are suspect"]
    assert re.findall(r"Host (\S+): (\w+)", receiver.messages[0]["message"]) == [
        ("node-1", "odd_smell"),
        ("node-3", "Xid"),
    ]


def test_a_restoration_is_news_and_the_end_of_a_suspicion_is_not(fleet, receiver):
    fleet.fail("node-2", xid=13)
    fleet.fail("node-1")
    fleet.release("node-1")
    fleet.ago = -2 * HOUR
    fleet.sweep()
    fleet.deliver()
    assert receiver.titles() == ["node-1 is restored"]


def test_each_message_goes_to_its_narrowest_audience(fleet, receiver):
    fleet.set(notify={name: receiver.url(name.lower()) for name in ("default", "Hardware")})
    fleet.fail("node-1", "node-2")
    fleet.release("node-2")
    fleet.deliver()
    assert (receiver.titles("hardware"), receiver.titles("default")) == ([ASKS], ["node-2 is restored"])


def test_an_interrupt_goes_to_the_owner_of_the_work(fleet, receiver):
    fleet.set(notify={"default": receiver.url(), "owner: ml": receiver.url("ml"), "hardware": receiver.url("hw")})
    fleet.fail("node-1")

    def give_it_an_owner(records, now):
        draft = Draft(records, now)
        draft.edit("node-1").incident.requests[0].owner = "ml"
        return draft.plan

    fleet.store.change(give_it_an_owner)
    fleet.deliver()
    assert [message["channel"] for message in receiver.messages] == ["ml"]


URL = f"json://host/{TOKEN}"


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (TOKEN, "other than Apprise URLs"),
        ([{URL: None}], "other than Apprise URLs"),
        ({URL: URL}, "its keys are default, platform"),
        ({"default": URL, "hardwre": URL}, "Did you mean hardware"),
        ({"hardware": URL}, "needs a default entry"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(value, says):
    with pytest.raises(InputError, match=f"gpufleet_notify is not valid: .*{says}") as refusal:
        read_policy({"gpufleet_notify": value})
    assert TOKEN not in str(refusal.value)


@pytest.mark.parametrize("value", [[URL, f"{URL}2"], f" {URL}, {URL}2\r\n", {"Default": [f"{URL}\n{URL}2", URL]}])
def test_urls_are_read_as_people_write_them_and_never_recorded(value):
    policy = read_policy({"gpufleet_notify": value})
    assert policy.routes == {"default": [URL, f"{URL}2"]}
    assert TOKEN not in json.dumps(policy.in_force()) + repr(policy)


@given(st.text() | st.text("<>@[]*_`:/a \n\u202e"))
def test_no_text_becomes_markup(text):
    line = inert(text)
    assert line.isprintable()
    assert not re.search(r"[<>@\[\]*`]|://|(^|\s)_|_($|\s)", line)


def test_plain_names_stay_as_they_are():
    assert inert("gpufleet approve gpu_a-1.example.org reset_gpu") == "gpufleet approve gpu_a-1.example.org reset_gpu"
