"""What the two ends of a pair returned, as a measurement and then as each host's result."""

import pytest

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.fabric import (
    Group,
    measure,
    results_by_host,
    summarise,
)
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.pairing import Pair, Port
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.policy import read_policy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.steps import Report, Result, Task, Verdict

PORT = "mlx5_0/1"


def end(verdict="pass", detail="", device=PORT, error="", **metrics):
    results = () if error else (Result("ib_write_bw", Verdict(verdict), detail, device, metrics),)
    return Report(Task.CROSS_HOST, 0, error, results=results)


def one_pair(server, client, **policy):
    group = Group("NVIDIA B200", [Port("a", PORT, 400), Port("b", PORT, 400)])
    group.results += measure(group, Pair("a", "b", (PORT,)), {"a": server, "b": client}, read_policy(policy))
    return group


CASES = {
    "at the mark": (end(), end(rdma_write_Gbps=360), "pass", "90% of the line rate, 400"),
    "under the mark": (end(), end(rdma_write_Gbps=359), "fail", "under the expected 360"),
    "a dead path": (end("error"), end("error", "status 12", completion_status=12), "fail", "status 12"),
    "no tool": (end("error", "no answer", ""), end("error", "not installed", ""), "error", "On b: not installed"),
    "another run's server": (end(error="busy"), end(rdma_write_Gbps=390), "error", "On a: busy"),
    "cut off after its figure": (end(), end("error", "cut off", rdma_write_Gbps=390), "error", "On b: cut off"),
    "another port's figure": (end(), end(device="mlx5_1/1", rdma_write_Gbps=390), "error", "it gave no result"),
}


@pytest.mark.parametrize(("server", "client", "verdict", "said"), CASES.values(), ids=list(CASES))
def test_one_pair_passes_both_hosts_or_fails_neither(server, client, verdict, said):
    group = one_pair(server, client)
    assert [each.verdict for each in group.results] == [verdict]
    for [result] in results_by_host(group).values():
        assert result.verdict == ("pass" if verdict == "pass" else "error")
        assert said in result.detail
    assert summarise([group], {}, 1)["sound"] == (verdict == "pass")


def test_a_site_sets_its_own_floor():
    floors = {"all": {"rdma_write_Gbps": 200}}
    assert one_pair(end(), end(rdma_write_Gbps=210), gpufleet_speed_floors=floors).results[0].verdict == "pass"


def test_a_fabric_of_which_nothing_was_tested_is_not_sound():
    assert not summarise([], {"a": "Its GPUs are in use."}, 0)["sound"]
