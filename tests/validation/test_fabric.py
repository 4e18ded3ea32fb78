"""Cross-host tests, through `gpufleet fabric` and through validation."""

from tests.site import UNATTENDED
from tests.validation.rig import answer, fleet, results, why_out


def test_among_16_hosts_a_bad_host_and_a_bad_switch_are_located(tmp_path):
    site = fleet(tmp_path, [f"leaf-{n // 4 + 1}" for n in range(16)] + ["leaf-1"])
    site.scheduler.submit("training", "node-17", gpus=1)
    site.fabric.limit("node-6", 200)
    site.fabric.limit("leaf-3", 100)

    report = answer(site, "fabric", status=4)

    assert [(each["kind"], each["switches"], each["hosts"]) for each in report["findings"]] == [
        ("host", ["leaf-2"], ["node-6"]),
        ("switch", ["leaf-3"], ["node-9", "node-10", "node-11", "node-12"]),
    ]
    assert len(report["passed"]) == 11
    assert report["rounds"] <= 4
    assert report["left_alone"] == {"node-17": "Its GPUs are in use."}
    assert not [run for run in site.fabric.runs if "node-17" in run.values()]
    assert [host for host in site.hosts if site.record(host).incident] == ["node-6"]
    assert [host for host in site.hosts if site.scheduler.closed(host)] == ["node-6"]
    assert "195 is under the expected 380 (the rated floor)" in why_out(site, "node-6")
    assert not list((tmp_path / "async").iterdir())


def test_a_bad_peer_or_path_never_fails_the_host_under_validation(tmp_path):
    site = fleet(tmp_path, ["leaf-1", "leaf-2", "leaf-1", "leaf-1", "leaf-3"], ports=2, **UNATTENDED)
    site.set(suites={"repair": ["cross_host"]})
    for host in ("node-2", "node-5"):
        site.set(host, zone="annex")
    site.hardware["node-1"].xid(79)
    site.hardware["node-2"].xid(79)
    site.fabric.limit("node-3 mlx5_1/1", 0)
    site.fabric.limit("leaf-2 uplink", 100)

    site.sweep()

    assert site.state("node-1") == "eligible"
    assert [(each["device"], each["metrics"]) for each in results(site, "node-1")] == [
        (port, {"rdma_write_Gbps": 390, "line_rate": 400}) for port in ("mlx5_0/1", "mlx5_1/1")
    ]
    assert site.state("node-2") == "validating"
    assert not site.record("node-2").faults
    assert "cannot be told from a bad peer or path" in site.holds("node-2")["untested"]
    assert site.scheduler.closed("node-2")
    assert {"server": "node-1", "client": "node-3", "port": "mlx5_1/1", "speed": 0} in site.fabric.runs
