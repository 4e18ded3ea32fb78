"""`preflight.yml` and `gpufleet preflight`."""

import re
from itertools import product

from tests.validation.rig import answer, fleet, why_out


def test_a_miss_closes_the_host_and_opens_an_incident_and_busy_gpus_are_left_alone(tmp_path):
    site = fleet(tmp_path, [""] * 4)
    _sound, wrong, has_an_xid, busy = site.hardware.values()
    wrong.set_gpu(0, miscalculates=True)
    has_an_xid.xid(79)
    busy.set_gpu(0, miscalculates=True)
    site.scheduler.submit("training", "node-4", gpus=1)

    hosts = answer(site, "preflight", status=4)["hosts"]

    missed = ["node-2", "node-3"]
    assert sorted(host for host in hosts if not hosts[host]["fit"]) == missed
    assert [host for host in site.hosts if site.scheduler.closed(host)] == missed
    assert [host for host in site.hosts if site.record(host).incident] == missed
    assert "execution on 0000:18:00" in hosts["node-2"]["reason"]
    assert "no test was run. Its GPUs are in use" in hosts["node-4"]["reason"]
    assert not site.store.events("node-4", ["tests"])


def test_two_equally_slow_hosts_miss_the_rated_figure_and_a_test_that_cannot_run_is_no_fault(tmp_path):
    """Hard case 18. Their GPUs make a median, and each of them reaches it."""
    site = fleet(tmp_path, [""] * 3, gpus=3)
    *slow, lacks_cuda = site.hardware.values()
    for host, gpu in product(slow, range(3)):
        host.set_gpu(gpu, speed=0.6)
    lacks_cuda.set_nvml(cuda=False)

    printed = site.playbook("preflight", status=2).stdout

    for host in ("node-1", "node-2"):
        assert site.scheduler.closed(host)
        assert "408 is under the expected 530 (67% of the best published result, 795)" in why_out(site, host)
    assert re.search(r"fatal: \[node-3\][^[]*libcuda", printed)
    assert (site.state("node-3"), site.scheduler.closed("node-3")) == ("eligible", False)
