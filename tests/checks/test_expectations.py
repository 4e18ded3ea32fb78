import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.expectations import is_speed, judge_speed, rated
from tests.checks.modules import results

H100, GEMM = "NVIDIA H100 80GB HBM3", "gemm_TFLOPS"

# The model, the measured TFLOPS, the fleet median and the history; then the verdict and whose mark decided.
CASES = {
    "8% under the median": (H100, 626, 680, [], "fail", "fleet median"),
    "4% under the median": (H100, 653, 680, [], "pass", "fleet median"),
    "the whole fleet is equally slow": (H100, 400, 400, [400], "fail", "best published"),
    "two hosts, both slow": (H100, 450, 455, [], "fail", "best published"),
    "the first host of a fleet": (H100, 620, None, [], "pass", "best published"),
    "the fleet has declined together": (H100, 600, 600, [700, 690, 705], "fail", "own earlier"),
    "one lucky run sets no standard": (H100, 640, 650, [640, 790, 645], "pass", "fleet median"),
    "a PCIe card is no SXM module": ("NVIDIA H100 PCIe", 430, None, [], "pass", "specification"),
    "an unknown model has the median": ("NVIDIA L40S", 200, 230, [], "fail", "fleet median"),
    "an unknown model, alone": ("NVIDIA L40S", 200, None, [], "pass", ""),
    "no number is no pass": (H100, float("nan"), 680, [], "error", ""),
}


@pytest.mark.parametrize(
    ("model", "measured", "fleet", "history", "verdict", "source"), CASES.values(), ids=list(CASES)
)
def test_verdict(model, measured, fleet, history, verdict, source):
    judged = judge_speed(GEMM, measured, model, {}, fleet, history)
    assert judged.verdict == verdict
    assert source in judged.detail
    assert ("the expected" in judged.detail) == bool(source)


def test_a_miss_shows_measured_expected_and_source():
    assert judge_speed(GEMM, 626, H100, {}, 680, []).detail == (
        "gemm_TFLOPS of 626 is under the expected 646 (95% of the fleet median, 680)."
    )


FLOORS = {
    "a real floor is taken whole": ("all_reduce_GBps", H100, {}, 460),
    "nvbandwidth shares the floors": ("nvbandwidth_peer_GBps", "NVIDIA A100-SXM4-80GB", {}, 238),
    "four GPUs have no switch": ("peer_GBps", H100, {"gpus": 4}, None),
    "a PCIe card has no NVLink floor": ("peer_GBps", "NVIDIA H100 PCIe", {}, None),
    "no floor, so 90% of a rated figure": ("all_reduce_GBps", "NVIDIA B200", {}, 846 * 0.9),
    "NVL is not SXM": (GEMM, "NVIDIA H200 NVL", {}, None),
    "GH200 is not H200": (GEMM, "NVIDIA GH200 480GB", {}, None),
    "a NIC with a floor": ("rdma_write_Gbps", H100, {"line_rate": 400}, 380),
    "another NIC": ("rdma_write_Gbps", H100, {"line_rate": 200}, 180),
    "a NIC of unknown rate": ("rdma_write_Gbps", H100, {}, None),
}


@pytest.mark.parametrize(("metric", "model", "host_has", "floor"), FLOORS.values(), ids=list(FLOORS))
def test_rated_floor(metric, model, host_has, floor):
    mark = rated(metric, model, {}, **host_has)
    assert (mark and mark.floor) == floor


def test_the_most_exact_override_replaces_the_rated_figure():
    overrides = {"all": {GEMM: 1}, "h100": {GEMM: 300}, "H100 PCIe": {GEMM: 200}, "A10": {GEMM: 50}}
    models = (H100, "NVIDIA H100 PCIe", "NVIDIA A10", "NVIDIA A100-SXM4-80GB")
    assert [rated(GEMM, model, overrides).floor for model in models] == [300, 200, 50, 1]


@pytest.mark.parametrize(("speed", "verdict"), [(1, "pass"), (0.5, "fail")])
def test_every_speed_that_the_tests_report_has_a_rated_figure(host, speed, verdict):
    host.set_gpu(0, speed=speed)
    found = [
        each for each in results(host, "bandwidth", "gemm", "peer_to_peer") if each["device"] == host.gpu(0)["pci"]
    ]
    speeds = [pair for each in found for pair in each["metrics"].items() if is_speed(pair[0])]
    assert [judge_speed(*pair, H100, {}, None, []).verdict for pair in speeds] == [verdict] * 5
