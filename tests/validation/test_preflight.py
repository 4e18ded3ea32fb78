"""`preflight.yml` and `gpufleet preflight`."""

from tests.validation.rig import answer, fleet, why_out


def test_a_miss_closes_the_host_and_opens_an_incident_and_busy_gpus_are_left_alone(tmp_path):
    site = fleet(tmp_path, [""] * 5)
    _sound, wrong, slow, has_an_xid, busy = site.hardware.values()
    wrong.set_gpu(0, miscalculates=True)
    slow.set_gpu(0, speed=0.5)
    has_an_xid.xid(79)
    busy.set_gpu(0, miscalculates=True)
    site.scheduler.submit("training", "node-5", gpus=1)

    hosts = answer(site, "preflight", status=4)["hosts"]

    missed = ["node-2", "node-3", "node-4"]
    assert sorted(host for host in hosts if not hosts[host]["fit"]) == missed
    assert [host for host in site.hosts if site.scheduler.closed(host)] == missed
    assert [host for host in site.hosts if site.record(host).incident] == missed
    assert "execution on 0000:18:00" in hosts["node-2"]["reason"]
    assert "340 is under the expected" in why_out(site, "node-3")
    assert "no test was run. Its GPUs are in use" in hosts["node-5"]["reason"]
    assert not site.store.events("node-5", ["tests"])


def test_the_playbook_fails_on_a_test_that_cannot_run_and_opens_no_incident(tmp_path):
    site = fleet(tmp_path, [""])
    site.hardware["node-1"].set_nvml(cuda=False)

    assert "libcuda" in site.playbook("preflight", status=2).stdout
    assert (site.state(), site.scheduler.closed("node-1")) == ("eligible", False)
