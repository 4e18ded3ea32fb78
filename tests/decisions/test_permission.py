"""Modes, consent, roles, approvals and the emergency route."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError, RefusedError
from tests.decisions.rig import EVERYTHING, ONE, Rig

RESTART = ["reset_gpu", "reboot", "restore"]
APPROVERS = {"platform": "pat", "hardware": ["hana", "%rack-crew"], "restoration": "rosa"}

# The policy, the faults, the actions after quarantine, and what is then asked for.
CONSENT = {
    "none asks": ({}, [79], [], ["reboot"]),
    "for the class": ({"consent": {"gpu_off_bus": RESTART}}, [79], ["reboot", "restore"], []),
    "for the Xid": ({"consent": {"xid_79": RESTART}}, [79], ["reboot", "restore"], []),
    "for another Xid": ({"consent": {"xid_48": RESTART}}, [79], [], ["reboot"]),
    "the Xid's refusal wins": ({"consent": {"gpu_off_bus": RESTART, "xid_79": []}}, [79], [], ["reboot"]),
    "the Xid's consent wins": ({"consent": {"gpu_off_bus": [], "xid_79": RESTART}}, [79], ["reboot", "restore"], []),
    "to reboot, and not to restore": ({"consent": {"xid_79": "reboot"}}, [79], ["reboot"], ["restore"]),
    "to a heavier repair only": ({"consent": {"xid_48": "reboot"}}, [48], [], ["reset_gpu"]),
    "for one fault of two": ({"consent": {"xid_79": RESTART}}, [79, "nic_fatal"], [], ["reboot"]),
    "to restore after one fault of two": (
        {"consent": {"xid_79": RESTART, "nic_fatal": "reboot"}},
        [79, "nic_fatal"],
        ["reboot"],
        ["restore"],
    ),
    "a warning beside it needs none": ({"consent": {"xid_79": RESTART}}, [79, "pcie_error"], ["reboot", "restore"], []),
    "in approve mode": ({"consent": {"xid_79": RESTART}, "mode": "approve"}, [79], [], ["reboot"]),
    "on an excluded host": ({"consent": {"xid_79": RESTART}, "automatic": "false"}, [79], [], ["reboot"]),
    "a host's mapping replaces its group's": (
        {"consent": {"xid_79": RESTART}, "host_policy": {ONE: {"consent": {"xid_48": RESTART}}}},
        [79],
        [],
        ["reboot"],
    ),
}


def faulty(fault=79, cure="reset_gpu", **policy):
    rig = Rig(**policy)
    rig.fault(fault, cure=cure)
    return rig


@pytest.mark.parametrize(("policy", "faults", "actions", "asked"), CONSENT.values(), ids=list(CONSENT))
def test_consent(policy, faults, actions, asked):
    rig = Rig(**policy)
    for fault in faults:
        rig.fault(fault)
    rig.run("2h")
    assert (rig.actions(), rig.requests()) == (["quarantine", *actions], asked)


def test_observe_mode_changes_nothing_and_says_what_it_would_do():
    rig = faulty(mode="observe", consent={"xid_79": EVERYTHING}).run("3h")
    assert (rig.state(), rig.actions(), rig.machine.closed) == ("suspect", [], False)
    assert "Would quarantine it, then reboot" in rig.holds()["observe"].reason


def test_a_switch_to_observe_stops_an_incident_where_it_is():
    rig = faulty().run("5m")
    rig.approve()
    rig.set(mode="observe")
    assert rig.run("1h").repairs() == []


def test_consent_to_reboot_never_escalates_to_erasing():
    rig = (
        faulty(cure="never", consent={"xid_79": ["interrupt", "power_cycle", *RESTART]}).run("2h").run("9d", every="1d")
    )
    assert (rig.repairs(), rig.requests()) == (["reboot", "reboot"], ["reprovision"])
    assert "ERASES" in rig.record().open_requests[0].brief["what"]


def test_a_failed_validation_has_only_the_consent_of_its_causes():
    rig = faulty(consent={"xid_79": RESTART, "test_failed": EVERYTHING})
    rig.fault("tests", cure="never")
    assert (rig.run("4h").repairs(), rig.requests()) == (["reboot", "reboot"], ["reprovision"])


def test_the_host_of_the_controller_or_the_store_is_never_repaired_unattended():
    rig = faulty(consent={"xid_79": EVERYTHING, "unreachable": EVERYTHING})
    rig.machine.runs_control = True
    assert "the controller or the store runs on this host" in rig.run("1h").holds()["approval"].reason
    rig.machine.dead = True
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["power_cycle"])


def test_an_action_records_its_authority_and_the_policy_without_secrets():
    rig = faulty(consent={"xid_79": "reboot"}, bmc_password="hunter2").run("1h")
    rig.approve(by="rosa")
    _, reboot, restore = rig.run("1m").logged("action")
    assert (reboot.actor, restore.actor) == ("consent", "rosa")
    assert reboot.data["policy"]["gpufleet_consent"] == {"xid_79": ["reboot"]}
    assert "hunter2" not in repr(rig.events)


def test_a_request_answers_every_question():
    rig = faulty(windows="Sat 09:00-17:00", switch="leaf-1")
    rig.job()
    brief = rig.run("5m").record().open_requests[0].brief
    assert "Xid 79" in brief["why"]
    assert "reboot it" in brief["what"]
    assert "Sat 09:00-17:00" in brief["when"]
    assert "job 1 (batch, owned by ml" in brief["affected"]
    assert "switch:leaf-1" in brief["affected"]
    assert "reboot comes next" in brief["if it fails"]
    assert "4 of 6 GPUs healthy, 2 spare, 2 whole hosts free" in brief["capacity"]


def test_an_approval_is_used_once():
    rig = faulty(cure="never").run("5m")
    rig.approve()
    assert (rig.run("3h").repairs(), rig.requests()) == (["reboot"], ["reboot"])


def test_an_approval_is_for_one_host_and_action_and_cannot_be_given_in_advance():
    rig = faulty()
    rig.fault(79, "node-2")
    rig.run("5m")
    for action, host in (("reprovision", ONE), ("restore", ONE), ("reboot", "node-3")):
        with pytest.raises(RefusedError, match="no open request"):
            rig.approve(action, host)
    rig.approve("reboot")
    assert (rig.run("1h").repairs(), rig.repairs("node-2")) == (["reboot"], [])


@pytest.mark.parametrize(("unused_for", "repairs"), [("3h59m", ["reboot"]), ("4h", [])])
def test_an_approval_lapses(unused_for, repairs):
    rig = faulty().run("5m")
    rig.approve()
    rig.wait(unused_for)
    rig.sweep()
    assert (rig.repairs(), rig.requests()) == (repairs, [] if repairs else ["reboot"])


def test_an_approval_keeps_until_its_action_becomes_possible():
    rig = faulty(windows="Tue 09:00-17:00").run("5m")
    rig.approve()
    assert rig.run("2d", every="55m").minutes("reboot") == [5 + 36 * 55]


def test_an_approval_is_void_when_the_repair_grows():
    rig = faulty(48).run("5m")
    rig.approve("reset_gpu")
    rig.fault(79, gpu=1)
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["reboot"])
    assert rig.logged("withdrawn")[0].summary == "The approval of reset_gpu is void: the repair has changed."


def test_an_approval_to_interrupt_is_void_when_more_work_would_be_lost():
    rig = faulty(wait_for_idle="0")
    rig.job(gpus=1)
    rig.run("5m").approve("interrupt")
    rig.job(gpus=1)
    assert (len(rig.run("5m").machine.jobs), "interrupt" in rig.requests()) == (2, True)


def test_force_needs_an_approval_that_says_so():
    rig = faulty(wait_for_idle="0", consent={"xid_79": EVERYTHING})
    rig.job(name="guarded")
    with pytest.raises(RefusedError, match="with force"):
        rig.run("1h").approve("interrupt")
    assert (len(rig.machine.jobs), rig.repairs()) == (1, [])
    rig.approve("interrupt", force=True)
    assert rig.run("5m").repairs() == ["reboot"]


def test_an_approval_to_restore_is_void_after_a_new_fault():
    rig = faulty(consent={"xid_79": "reboot"}).run("1h")
    rig.approve("restore")
    rig.fault(79)
    assert (rig.run("3h").actions(), rig.requests()) == (["quarantine", "reboot", "reboot"], ["restore"])


def test_a_quarantine_by_hand_voids_approvals_and_consent():
    rig = faulty().run("5m")
    rig.approve()
    rig.order("quarantine", ONE, "let me look first")
    rig.set(consent={"xid_79": EVERYTHING})
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["reboot"])


def test_a_denial_takes_back_an_approval_and_outlasts_new_consent():
    rig = faulty().run("5m")
    rig.approve()
    rig.deny(note="not today")
    rig.set(consent={"xid_79": EVERYTHING})
    assert (rig.run("9h").repairs(), rig.holds()["denied"].reason) == ([], "sam denied reboot: not today")
    rig.approve()
    assert rig.run("1h").actions() == ["quarantine", "reboot", "restore"]


def test_a_denied_repair_is_not_replaced_by_a_heavier_one_unattended():
    rig = faulty(48).run("5m")
    rig.deny("reset_gpu")
    rig.set(consent={"xid_48": EVERYTHING, "xid_79": EVERYTHING})
    rig.fault(79, gpu=1)
    assert (rig.run("1h").repairs(), rig.requests()) == ([], ["reboot"])


def test_work_is_not_interrupted_unattended_for_a_repair_that_was_denied():
    rig = faulty(consent={"xid_79": "interrupt"})
    rig.job()
    rig.run("5m").deny("reboot")
    assert (rig.run("3h", every="1h").actions(), rig.requests()) == (["quarantine"], ["interrupt"])


@pytest.mark.parametrize(
    ("action", "person", "groups", "may"),
    [
        ("reboot", "hana", (), True),
        ("reboot", "sam", ("rack-crew",), True),
        ("reboot", "rack-crew", (), False),
        ("reboot", "pat", (), False),
        ("reboot", "ml", (), False),
        ("interrupt", "ml", (), True),
        ("interrupt", "sam", ("ml",), True),
        ("interrupt", "hana", (), False),
        ("restore", "rosa", (), True),
        ("restore", "hana", (), False),
        ("quarantine", "pat", (), True),
        ("quarantine", "rosa", (), False),
    ],
)
def test_who_may_approve(action, person, groups, may):
    cap, consent = (0 if action == "quarantine" else 2), {"xid_79": ["reboot"] if action == "restore" else []}
    rig = faulty(approvers=APPROVERS, max_quarantined=cap, consent=consent, wait_for_idle="0")
    if action == "interrupt":
        rig.job()
    rig.run("1h")
    if may:
        rig.approve(action, by=person, groups=groups)
    else:
        with pytest.raises(RefusedError, match=f"{person} does not hold the"):
            rig.approve(action, by=person, groups=groups)
    assert (action in rig.run("5m").actions()) == may


@pytest.mark.parametrize(
    ("role", "order"),
    [
        ("platform", ("pause", "why")),
        ("platform", ("resume",)),
        ("platform", ("reset_breaker", "why")),
        ("platform", ("quarantine", ONE, "why")),
        ("platform", ("silence", ONE, "xid_79", 0, "why")),
        ("platform", ("close_review", ONE, "why")),
        ("hardware", ("emergency", ONE, "a job")),
        ("hardware", ("retire", ONE, "why")),
        ("hardware", ("serviced", ONE, "why")),
        ("hardware", ("burn_in", ONE, "batch", 60)),
        ("hardware", ("dismiss", "switch:leaf", "why")),
        ("restoration", ("release", ONE, "why")),
    ],
)
def test_each_order_needs_its_role(role, order):
    with pytest.raises(RefusedError, match=f"does not hold the {role} role"):
        faulty(approvers=APPROVERS).run("5m").order(*order)


def test_an_answer_must_be_unambiguous_and_name_a_known_host():
    rig = faulty(wait_for_idle="0")
    rig.job()
    with pytest.raises(InputError, match="Name the action"):
        rig.run("5m").approve()
    with pytest.raises(InputError, match="Did you mean node-"):
        rig.approve(host="node1")


def test_an_emergency_skips_the_wait_the_window_and_the_cooldown_and_leaves_a_review():
    rig = faulty(cure="never", windows="Sun 09:00-10:00", wait_for_idle="forever")
    rig.job()
    with pytest.raises(InputError, match="name the loss"):
        rig.run("5m").order("emergency", ONE, " ")
    rig.order("emergency", ONE, "a day of training")
    assert rig.run("10m").actions() == ["quarantine", "interrupt", "reboot"]
    rig.order("emergency", ONE, "nothing")
    assert rig.run("5m").minutes("reboot") == [5, 15]
    assert [review.emergency.accepted_loss for review in rig.records.fleet.reviews] == ["a day of training", "nothing"]
    rig.order("close_review", ONE, "it was needed")
    assert rig.records.fleet.reviews == []


def test_an_emergency_never_allows_erasing_data():
    rig = faulty(cure="never", consent={"xid_79": RESTART}).run("2h")
    rig.order("emergency", ONE, "everything")
    assert (rig.run("1h").repairs(), rig.requests()) == (["reboot", "reboot"], ["reprovision"])


def test_an_emergency_covers_only_the_work_that_was_there_and_lapses():
    rig = faulty(wait_for_idle="forever")
    rig.job(gpus=1)
    rig.run("5m").order("emergency", ONE, "one job")
    later = rig.job(gpus=1)
    assert list(rig.run("5h").machine.jobs) == [later.id]
    rig.machine.jobs.clear()
    assert rig.run("10m").repairs() == []


def test_a_silenced_fault_is_ignored_until_the_silence_ends():
    rig = Rig()
    rig.order("silence", ONE, "NIC_fatal", rig.now + 3600, "known")
    rig.fault("nic_fatal")
    assert rig.run("2h").minutes("quarantine") == [60]
