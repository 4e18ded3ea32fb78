"""Nodes that are deleted, or dropped from the inventory, with an incident open."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.draft import Plan
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import RefusedError
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.scorecard import scorecard
from ansible_collections.gpufleet.repair.plugins.plugin_utils.report.history import present_hosts
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.retention import Retention
from ansible_collections.gpufleet.repair.plugins.plugin_utils.store.store import Store
from tests.decisions.rig import ONE, Rig


def dropped(job=None, **policy):
    rig = Rig(hosts=4, **{"mode": "approve", **policy})
    if job:
        rig.job(kind=job)
    rig.fault(79)
    rig.sweep()
    del rig.machines[ONE]
    return rig


def shown(rig):
    return ONE in [host.name for host in present_hosts(rig.records)]


def test_a_host_that_nobody_sweeps_for_a_day_has_left_and_costs_no_more():
    rig = dropped()
    assert shown(rig.run("24h", "1h"))
    assert (shown(rig.run("3d", "1h")), rig.pages(), rig.requests()) == (False, ["left"], [])
    card = scorecard(rig.events, rig.now, 2)
    assert (card["unavailable_gpu_hours"], card["open_incidents"]) == (2 * 25, 0)


def test_after_an_outage_of_the_controller_one_slice_does_not_write_off_the_next():
    rig = dropped()
    rig.wait("3d")
    rig.run("30m").machines[ONE] = rig.machine
    assert (rig.run("2h").logged("left"), rig.requests()) == ([], ["reboot"])


def test_a_forgotten_host_frees_the_cap_at_once_and_its_incident_goes_on_if_it_returns():
    rig = dropped(max_quarantined=1)
    rig.approve()
    rig.fault(79, "node-2")
    assert rig.run("1h").state("node-2") == "suspect"
    rig.order("forget", ONE, "deleted")
    assert (rig.run("1h").state("node-2"), shown(rig)) == ("awaiting_approval", False)
    rig.machines[ONE] = rig.machine
    assert (rig.run("1h").requests(), rig.repairs(), rig.machine.ours, shown(rig)) == (["reboot"], [], True, True)
    assert scorecard([event for event in rig.events if event.host == ONE], rig.now, 2)["unavailable_gpu_hours"] == 2 * 2


def test_a_host_is_not_forgotten_in_the_middle_of_a_repair():
    with pytest.raises(RefusedError, match="under way"):
        dropped(mode="automatic", consent={"xid_79": "reboot"}).order("forget", ONE, "deleted")


def test_hosts_that_left_keep_no_shared_incident_open():
    rig = Rig(hosts=6, mode="approve", switch="leaf", max_quarantined=6)
    rig.fault("rdma_link_down", ONE, "node-2", "node-3")
    assert rig.run("5m").records.fleet.shared
    for host in ("node-2", "node-3"):
        del rig.machines[host]
        rig.order("forget", host, "deleted")
    assert rig.run("5m").requests() == ["reboot"]


def test_queues_that_were_paused_for_a_host_that_is_gone_are_resumed():
    rig = dropped("checkpointable", low_priority_queues="spot", checkpoint_dirs=[])
    assert rig.run("55m").admissions_paused
    assert not rig.run("10m").admissions_paused
    assert [host for host in rig.machines if rig.record(host).steps] == []


def test_the_spare_replica_of_a_host_that_left_is_taken_back_once_through_its_own_cluster():
    other_cluster = {"scheduler_command": "another"}
    rig = Rig(hosts=4, mode="approve", host_policy={ONE: {"node_name": "gpu-a"}, "node-2": other_cluster})
    rig.job(kind="inference")
    rig.fault(79)
    rig.plan()
    rig.report(ONE, rig.act(rig.claim(ONE, "cordon")))
    rig.act(rig.claim(ONE, "evacuate"))
    del rig.machines[ONE]
    assert rig.run("3h", "1h").tidied == []
    assert "request for job 1" in rig.order("forget", ONE, "deleted").events[-1].summary
    rig.machines["node-3"].errors["evacuate"] = "forbidden"
    assert "spare replicas and checkpoint requests for node-1: forbidden" in rig.run("0").logged("failure")[0].summary
    rig.machines["node-3"].errors.clear()
    assert rig.run("20m").tidied == [("node-3", "gpu-a")]


@pytest.mark.parametrize(("outage", "pages"), [(False, ["scheduler"]), (True, [])], ids=["one node", "every node"])
def test_a_node_that_the_scheduler_no_longer_knows_asks_for_a_person(outage, pages):
    rig = dropped("checkpointable", low_priority_queues="spot", checkpoint_dirs=[])
    rig.machines[ONE] = rig.machine
    for machine in rig.machines.values() if outage else [rig.machine]:
        machine.scheduler_says = {"error": "there is no such node"}
    assert (rig.run("40m").pages(), rig.admissions_paused) == (pages, outage)
    assert ("gpufleet forget" in rig.holds()["scheduler"].reason) is not outage


def test_a_host_that_waited_under_the_cap_still_waits_when_it_returns():
    rig = Rig(hosts=5, mode="approve", max_quarantined=1)
    for host in ("node-2", ONE):
        rig.fault(119, host)
        rig.run("1h")
    rig.mend()
    del rig.machines[ONE]
    assert not shown(rig.run("27h", "1h"))
    rig.machines[ONE] = rig.machine
    assert (rig.run("3h").state(), rig.requests()) == ("suspect", ["quarantine"])


def test_a_host_that_left_in_quarantine_is_pruned_only_once_a_person_forgets_it(tmp_path):
    def pruned():
        store.change(lambda *_: Plan(records=rig.records))
        return ONE in Retention(store.location).find(rig.now + 1).hosts

    rig, store = dropped().run("27h", "1h"), Store(str(tmp_path / "store.db"))
    assert not pruned()
    rig.order("forget", ONE, "deleted")
    assert pruned()
