import gzip
import json
import re

import pytest
import typer
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from ansible_collections.gpufleet.repair.plugins.module_utils.checks import tools
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.tools.text import LIMIT
from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.errors import InputError
from gpufleet.commands.judge import judge
from tests.checks.modules import SAMPLES

EXPECTED = json.loads((SAMPLES / "expected.json").read_text())


def command(*arguments):
    app = typer.Typer()
    app.command()(judge)
    return CliRunner().invoke(app, [*map(str, arguments)], catch_exceptions=False)


def sample(name):
    return (SAMPLES / name).read_bytes().decode()


def judged(tool, text):
    outcome = tools.judge(tool, text if isinstance(text, bytes) else text.encode())
    return outcome.verdict, outcome.metrics


@pytest.mark.parametrize("name", EXPECTED)
def test_sample(name):
    done = command(EXPECTED[name]["tool"], SAMPLES / name, "--json")
    answer = json.loads(done.stdout)
    assert (done.exit_code, answer["verdict"]) == (0, EXPECTED[name]["verdict"])
    assert answer["metrics"] == EXPECTED[name]["metrics"]


def test_gzipped_output_is_read(tmp_path):
    (tmp_path / "out.gz").write_bytes(gzip.compress((SAMPLES / "nccl_wrong.txt").read_bytes()))
    assert command("nccl", tmp_path / "out.gz").stdout.startswith("FAIL")


def each_line(prefix, suffix=""):
    return lambda text: "".join(f"{prefix}{line}{suffix}\n" for line in text.splitlines())


SAVED_AS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "colours": each_line("\x1b[1;32m", "\x1b[0m"),
    "a prompt and a heading": lambda text: f"Friday's run {{draft}}\n\nroot@gpu-1:~# ./test -j\n{text}root@gpu-1:~# ",
    "mpirun": each_line("[1,0]<stdout>:"),
    "Open MPI 5": each_line("[prterun-gpu-1-77@1,0]<stdout>: "),
    "srun": each_line(" 0: "),
    "timestamps": each_line("2026-03-11T08:14:07.123456789Z "),
    "pasted": lambda text: each_line("    ", "\n")(text.expandtabs()).strip(),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_the_way_it_was_saved_changes_nothing(form):
    for name, expected in EXPECTED.items():
        assert judged(expected["tool"], SAVED_AS[form](sample(name))) == (expected["verdict"], expected["metrics"]), (
            name
        )


# What only a finished run has printed.
ENDINGS = {
    "nccl": r"Avg bus bandwidth.*\n",
    "dcgm": r"\+\n\Z|}\n\Z",
    "gpu_burn": r"OK\n\Z",
    "ib_write_bw": r"\d\n-{21}",
    "nvbandwidth": r"NOTE: The reported results ",
}


@pytest.mark.parametrize("name", EXPECTED)
def test_cut_off_output_never_passes_and_invents_no_failure(name):
    tool, text = EXPECTED[name]["tool"], sample(name)
    end = len(text) + 1
    if EXPECTED[name]["verdict"] == "pass":
        end = list(re.finditer(ENDINGS[tool], text))[-1].end() - 1
    allowed = {"error", "fail"} if EXPECTED[name]["verdict"] == "fail" else {"error"}
    assert [size for size in range(end) if judged(tool, text[:size])[0] not in allowed] == []


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["verdict"] == "pass"])
def test_a_good_run_hides_no_other_in_the_same_file(name):
    tool, text = EXPECTED[name]["tool"], sample(name)
    assert judged(tool, text + text)[0] == "pass"
    assert judged(tool, text + text[: len(text) * 2 // 3])[0] == "error"
    for other in (other for other, its in EXPECTED.items() if (its["tool"], its["verdict"]) == (tool, "fail")):
        assert judged(tool, sample(other) + text)[0] == "fail", other


@given(st.sampled_from(list(EXPECTED)), st.sampled_from(list(tools.READERS)), st.data())
def test_damaged_output_gets_a_verdict_and_another_tools_never_passes(name, tool, data):
    text = (SAMPLES / name).read_bytes()
    start = data.draw(st.integers(0, len(text)))
    text = text[:start] + data.draw(st.binary(max_size=8)) + text[start + data.draw(st.integers(0, 200)) :]
    verdict, metrics = judged(tool, text)
    json.dumps(metrics, allow_nan=False)
    assert verdict in (("pass", "fail", "error") if tool == EXPECTED[name]["tool"] else ("error",))


NCCL = "# Rank 0 Pid 1 on a device 0\n{}\n# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 10 {}\n#\n"
ROW = "1024 256 float sum -1 5.0 1.00 2.00 0 5.0 1.00 3.00 0"
NCCL_JSON = {
    "config": {"devices": [{}, {}]},
    "results": [{"out_of_place": {"bus_bw": 2.0, "nwrong": 0.0}, "in_place": {"bus_bw": 3.0, "nwrong": None}}],
    "out_of_bounds": {"count": 0, "okay": "true"},
    "average_bus_bandwidth": {"bandwidth": 2.5, "okay": "unchecked"},
}
NVBANDWIDTH_CASE = {"name": "h2d", "status": "Passed", "sum": 110.5, "bandwidth_matrix": [["55.5", "N/A", "55"]]}
BURN, DCGM, IB, NVB = map(
    sample, ("gpu_burn_ok.txt", "dcgm4_table_pass.txt", "ib_write_bw_mib.txt", "nvbandwidth_pass.txt")
)
DCGM_PASS = json.loads(sample("dcgm4_fail.json").replace("Fail", "Pass"))


def nccl(row, ending=""):
    return "nccl", NCCL.format(row, ending)


def nvbandwidth(*cases):
    return "nvbandwidth", json.dumps({"nvbandwidth": {"testcases": cases}})


def fio(error=0, size=1):
    job = {"error": error, "read": {"io_bytes": size, "bw_bytes": 5e6}, "write": {"io_bytes": 0, "bw_bytes": 0}}
    return "fio", "note: a warning\n" + json.dumps({"jobs": [job]}, indent=2)


OTHER_OUTPUT = {
    "nccl's log splits a row": (
        *nccl(ROW.replace("-1 ", "-1gpu-1:7:7 [0] NCCL INFO Connected all rings\ngpu-1:7:9 [1] NCCL INFO Done\n ")),
        "pass",
        {"rows": 1, "max_busbw_GBps": 3},
    ),
    "nccl with timestamps": (*nccl(f"{ROW}  2026-03-11 08:14:07"), "pass", {"max_busbw_GBps": 3}),
    "nccl per iteration": (
        *nccl("8 2 float sum -1 5.0 1.00 2.00 0 9.0 9.0 9.0 9.0 5.0 1.00 3.00 0 9.0 9.0 9.0 9.0"),
        "pass",
        {"max_busbw_GBps": 3, "wrong_total": 0},
    ),
    "nccl alltoall": (*nccl("8 2 float none -1 5.0 1.0 2.0 0 5.0 1.0 3.0 N/A"), "pass", {"wrong_total": 0}),
    "nccl counts with %g": (*nccl(ROW[:-1] + "1.04858e+06"), "fail", {"wrong_total": 1048580}),
    "old nccl gives a rounding error": (
        *nccl("# size count type time algbw busbw error\n8 2 float 5.0 1.0 2.0 2e-07 5.0 1.0 3.0 2e-07"),
        "pass",
        {"wrong_total": None},
    ),
    "nccl under its own minimum": (*nccl(ROW, "FAILED"), "fail", {}),
    "nccl without rows": (*nccl(""), "error", {"rows": 0}),
    "nccl as JSON": ("nccl", json.dumps(NCCL_JSON), "pass", {"ranks": 2, "avg_busbw_GBps": 2.5, "wrong_total": 0}),
    "dcgm 4 fails a GPU": ("dcgm", DCGM.replace("GPU3: Pass", "GPU3: Fail"), "fail", {"failed_gpus": [3]}),
    "dcgm 4 fails a CPU": ("dcgm", DCGM.replace("GPU3: Pass", "CPU0: Fail"), "fail", {"failed_gpus": []}),
    "dcgm level 1": ("dcgm", re.sub(r"(?s)\+-----  Hardware.*\|\n", "", DCGM), "error", {"dcgm_major": 4}),
    "dcgm between iterations": ("dcgm", f"Running iteration 1 of 2...\n{DCGM}", "error", {}),
    "dcgm iterations": ("dcgm", json.dumps({"Overall Result": "Pass", "iterations": [DCGM_PASS]}), "pass", {}),
    "dcgm aborts": ("dcgm", json.dumps({"Overall Result": "Fail", "iterations": [DCGM_PASS, None]}), "error", {}),
    "dcgm 3 with nulls and capitals": (
        "dcgm",
        sample("dcgm3_skip.json").replace("Skip", "SKIPPED").replace('"tests" : \n\t\t\t\t[', '"tests": [null,'),
        "error",
        {"dcgm_major": 3},
    ),
    "dcgm rewritten with decimals": (
        "dcgm",
        sample("dcgm4_fail.json").replace('"entity_id" : 1', '"entity_id" : 1.0'),
        "fail",
        {"failed_gpus": [1]},
    ),
    "dcgm cannot start": ("dcgm", '{"DCGM Diagnostic": {"runtime_error": "MIG layout"}}', "error", {}),
    "a gpu_burn worker died": ("gpu_burn", BURN.replace("errors: 0 - 0 ", "errors: 0 - 0  (DIED!)"), "error", {}),
    "gpu_burn did no work": ("gpu_burn", BURN.replace("- 5520 (", "- 0 ("), "error", {}),
    "gpu_burn without GPUs": ("gpu_burn", "Tested 0 GPUs:\n", "error", {}),
    "old perftest means MiB": ("ib_write_bw", IB.replace("MiB", "MB"), "pass", {"bw_average_Gbps": 193.82}),
    "perftest under its own limit": ("ib_write_bw", f"{IB}Error: BW result is below bw limit\n", "fail", {}),
    "perftest as JSON": (
        "ib_write_bw",
        '{\n"results": {\n"MsgSize": 65536,\n"BW_average": 23104.77,\n"MsgRate": 0.369676\n}\n}\n',
        "pass",
        {"unit": "MiB/sec", "bw_average_Gbps": 193.82},
    ),
    "nvbandwidth waives one": ("nvbandwidth", NVB.replace("NOTE:", "Waived: \nNOTE:"), "pass", {}),
    "nvbandwidth waives all": (*nvbandwidth({"name": "d2d", "status": "Waived"}), "error", {}),
    "nvbandwidth errs, and exits 0": (*nvbandwidth(NVBANDWIDTH_CASE, {"name": "x", "status": "Error"}), "error", {}),
    "nvbandwidth as JSON": (*nvbandwidth(NVBANDWIDTH_CASE), "pass", {"h2d": {"sum_GBps": 110.5, "min_GBps": 55}}),
    "nvbandwidth 0.5": ("nvbandwidth", "NOTE: This tool reports\n" + NVB.partition("NOTE")[0], "pass", {}),
    "nvbandwidth finds corruption": ("nvbandwidth", " Invalid value when checking the pattern at 0x7f\n", "fail", {}),
    "fio": (*fio(), "pass", {"read_MBps": 5}),
    "fio meets a bad sector": (*fio(error=5), "fail", {}),
    "fio lacks permission": (*fio(error=13), "error", {}),
    "fio moves nothing": (*fio(size=0), "error", {}),
}


@pytest.mark.parametrize(("tool", "text", "verdict", "metrics"), OTHER_OUTPUT.values(), ids=list(OTHER_OUTPUT))
def test_other_output(tool, text, verdict, metrics):
    found, figures = judged(tool, text)
    assert (found, {name: figures[name] for name in metrics}) == (verdict, metrics)


def test_text_stays_text(tmp_path):
    (tmp_path / "out").write_text("Error: [bold]{{ x }}\x1b]0;title\x07\u202e\n")
    assert command("DCGM", tmp_path / "out").stdout == "ERROR  DCGM reported no test: Error: [bold]{{ x }} \n"


def test_bad_input_is_named(tmp_path):
    with pytest.raises(InputError, match="Did you mean nccl"):
        command("ncl", SAMPLES / "nccl_slow.txt")
    with pytest.raises(InputError, match="No such file"):
        command("nccl", tmp_path / "absent")
    with (tmp_path / "huge").open("wb") as huge:
        huge.truncate(LIMIT + 1)
    with pytest.raises(InputError, match="over 64 MiB"):
        command("nccl", tmp_path / "huge")
