"""Site commands and tool wrappers. Tools that need a GPU or a NIC are scripts that replay saved output."""

import shutil
from pathlib import Path

import pytest

from tests.checks.modules import SAMPLES, results, verdicts

COMMANDS = {
    "exit 0": ("pass", "check exited with status 0."),
    "echo noise; echo 'fan 3 is {{ dead }}' >&2; exit 1": ("fail", "check exited with status 1: fan 3 is {{ dead }}"),
    "exit 2": ("error", "check exited with status 2."),
    "kill -9 $$": ("error", "check was killed by signal 9."),
    "/bin/sleep 600 & exit 0": ("pass", "check exited with status 0."),
}


@pytest.mark.parametrize("script", COMMANDS)
def test_a_site_command(host, script):
    host.add_command("check", script)
    (result,) = results(host, "mine", commands={"mine": ["check"]})
    assert (result["verdict"], result["detail"]) == COMMANDS[script]


def test_arguments_meet_no_shell(host):
    (result,) = results(host, "mine", commands={"mine": ["/bin/echo", "$HOME; *", 5]})
    assert result["detail"].endswith(": $HOME; * 5")


def test_a_missing_program_and_the_deadline_are_errors(host):
    commands = {"absent": ["absent"], "slow": ["/bin/sleep", "600"], "late": ["/bin/true"]}
    found = results(host, *commands, commands=commands, deadline=1)
    assert verdicts(found) == ["error"] * 3
    assert "not installed" in found[0]["detail"]


def replay(host, program, sample, status=0):
    """Returns how the program was last called."""
    called = host.folder / "called"
    host.add_command(program, f'echo "$CUDA_VISIBLE_DEVICES|$*" > {called}; /bin/cat {SAMPLES / sample}; exit {status}')
    return lambda: called.read_text().strip().split("|")


def test_dcgm_names_the_failed_gpu(host):
    called = replay(host, "dcgmi", "dcgm4_fail.json", status=226)
    (result,) = results(host, "dcgm", dcgm={"level": 3})
    assert (result["verdict"], result["device"]) == ("fail", host.gpu(1)["pci"])
    assert "37 faulty memory elements" in result["detail"]
    assert called() == ["", "diag -r 3 -i 0,1 -j"]


def test_a_gpu_that_dcgm_skipped_has_not_passed(host):
    output = host.folder / "output"
    output.write_text("GPU1: Skip".join((SAMPLES / "dcgm4_table_pass.txt").read_text().rsplit("GPU1: Pass", 1)))
    replay(host, "dcgmi", output)
    assert [(each["verdict"], each["device"]) for each in results(host, "dcgm")] == [("error", host.gpu(1)["pci"])]


def test_gpu_burn_fails_though_it_exits_0(host):
    replay(host, "gpu_burn", "gpu_burn_faulty.txt")
    assert verdicts(results(host, "gpu_burn")) == ["fail"]


def test_clean_output_with_a_bad_exit_is_no_pass(host):
    replay(host, "all_reduce_perf", "nccl_one_node.txt", status=1)
    assert verdicts(results(host, "nccl")) == ["error"]


def test_a_tool_is_kept_off_a_busy_gpu(host):
    called = replay(host, "all_reduce_perf", "nccl_one_node.txt")
    host.start_process(gpus=[0])
    found = results(host, "nccl")
    assert verdicts(found) == ["error", "pass"]
    assert found[1]["metrics"] == {"ranks": 8, "all_reduce_GBps": 161.66}
    assert called() == [host.gpu(1)["uuid"], "-b 16G -e 16G -g 1 -c 1"]


def test_nccl_across_hosts(host):
    replay(host, "all_reduce_perf", "nccl_aborted.txt")
    called = replay(host, "srun", "nccl_slow.txt")
    (result,) = results(host, "nccl", nccl={"launcher": ["srun", "-n", "8"]})
    assert result["metrics"] == {"ranks": 8, "cross_host_all_reduce_GBps": 11.2686}
    assert called() == ["", f"-n 8 {host.folder}/bin/all_reduce_perf -b 16G -e 16G -g 1 -c 1"]


def test_nvbandwidth_gives_its_slowest_paths(host):
    replay(host, "nvbandwidth", "nvbandwidth_pass.txt")
    (result,) = results(host, "nvbandwidth")
    assert result["metrics"] == {"nvbandwidth_host_to_device_GBps": 55.04, "nvbandwidth_peer_GBps": 388.48}


def test_the_rdma_server_names_no_peer(host):
    called = replay(host, "ib_write_bw", "ib_write_bw_mib.txt")
    (result,) = results(host, "ib_write_bw", ib_write_bw={"device": "mlx5_1"})
    assert (result["device"], result["metrics"]) == ("mlx5_1/1", {"rdma_write_Gbps": 193.82})
    assert called()[1] == "-d mlx5_1 -i 1 -p 18515 -s 8388608 -D 10 -F --report_gbits"


def test_each_rdma_port_meets_its_peer_on_another_tcp_port(host):
    called = replay(host, "ib_write_bw", "ib_write_bw_mib.txt")
    found = results(host, "ib_write_bw", ib_write_bw={"device": ["mlx5_0", "mlx5_1/2"]})
    assert [each["device"] for each in found] == ["mlx5_0/1", "mlx5_1/2"]
    assert called()[-1].startswith("-d mlx5_1 -i 2 -p 18516 ")


def test_the_rdma_client_waits_for_its_server(host):
    tried = host.folder / "tried"
    refuse = f'echo "$*" > {tried}; echo "Couldn\'t connect to node-2:18515"; exit 1'
    host.add_command("ib_write_bw", f"[ -e {tried} ] || {{ {refuse}; }}; /bin/cat {SAMPLES}/ib_write_bw_gbits.txt")
    assert verdicts(results(host, "ib_write_bw", ib_write_bw={"device": "mlx5_0/1", "server": "node-2"})) == ["pass"]
    assert tried.read_text().endswith(" -- node-2\n")


def test_fio_never_writes_to_a_device(host):
    called = replay(host, "fio", "gpu_burn_ok.txt")
    (host.root / "dev/pci-0:1").symlink_to("/dev/null")
    assert verdicts(results(host, "fio", fio={"path": "/dev/pci-0:1"})) == ["error"]
    assert called()[1].startswith("--readonly ")
    assert "write" not in called()[1].replace(str(host.root), "")


@pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
def test_real_fio_verifies_a_folder_and_only_reads_a_file(host):
    folder = host.mount("/mnt/a:b")
    (folder / "kept").write_bytes(b"x" * 2**21)
    options = {"program": shutil.which("fio"), "size": "2M", "seconds": 1}
    (written,) = results(host, "fio", fio={**options, "path": "/mnt/a:b"})
    (read,) = results(host, "fio", fio={**options, "path": "/mnt/a:b/kept"})
    assert (written["verdict"], set(written["metrics"])) == ("pass", {"read_MBps", "write_MBps"})
    assert (read["verdict"], set(read["metrics"])) == ("pass", {"read_MBps"})
    assert [(file.name, file.read_bytes()) for file in Path(folder).iterdir()] == [("kept", b"x" * 2**21)]
