"""The log_bundle module, run as Ansible runs it."""

import base64
import gzip
import json
import subprocess
import sys

import pytest

from tests.kernel_log.logs import xid

MODULE = "ansible_collections.gpufleet.repair.plugins.modules.log_bundle"
REPORT = 'echo "report $1" | gzip >> "$3.gz"; mktemp'


@pytest.fixture
def bundle(host, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))

    def bundle(**arguments):
        request = json.dumps({"ANSIBLE_MODULE_ARGS": {"root": str(host.root), **arguments}})
        done = subprocess.run(
            [sys.executable, "-m", MODULE], input=request, capture_output=True, text=True, cwd=scratch, timeout=30
        )
        assert list(scratch.iterdir()) == []
        result = json.loads(done.stdout)
        files = {
            name: gzip.decompress(base64.b64decode(data)).decode() for name, data in result.get("files", {}).items()
        }
        return {**result, "files": files}

    return bundle


def test_it_holds_every_source(host, bundle):
    host.log(xid(13))
    host.reboot()
    host.log(xid(48))
    host.reboot()
    host.log(xid(79))
    host.install("nvidia-smi", 'echo "smi $1"')
    host.install("nvidia-bug-report.sh", REPORT)
    result = bundle()
    files = result["files"]
    assert xid(79) in files["kernel.log"]
    assert xid(79) in files["journal.log"]
    assert [xid(code) in files["journal-previous-boot.log"] for code in (13, 48, 79)] == [False, True, False]
    assert (files["nvidia-smi.txt"], files["nvidia-bug-report.log"]) == ("smi -q\n", "report --safe-mode\n")
    assert (result["changed"], result["notes"]) == (False, [])


def test_missing_and_failing_tools_are_noted(host, bundle):
    host.install("nvidia-smi", "echo GPU is lost; exit 15")
    result = bundle()
    assert result["files"]["nvidia-smi.txt"] == "GPU is lost\n"
    assert result["notes"] == [
        "journal-previous-boot.log: missing: the journal holds no earlier boot",
        "nvidia-smi.txt: incomplete: nvidia-smi exited with status 15: GPU is lost",
        "nvidia-bug-report.log: missing: nvidia-bug-report.sh is not installed",
    ]


def test_the_gpu_operators_tools_are_run_with_its_library(host, bundle):
    prefix = host.root / "run/nvidia/driver/usr"
    library = prefix / "lib/x86_64-linux-gnu/libnvidia-ml.so.1"
    library.parent.mkdir(parents=True)
    library.touch()
    (prefix / "bin").mkdir()
    for name, script in {"nvidia-smi": 'echo "with $LD_PRELOAD"', "nvidia-bug-report.sh": REPORT}.items():
        host.install(name, script)
        (host.root / "bin" / name).rename(prefix / "bin" / name)
    files = bundle()["files"]
    assert files["nvidia-smi.txt"].endswith(f"with {library}\n")
    assert files["nvidia-bug-report.log"] == "report --safe-mode\n"


def test_a_hang_costs_only_the_rest_of_its_own_file(host, bundle):
    host.install("nvidia-smi", "trap '' TERM; sleep 600")
    host.install("nvidia-bug-report.sh", f"{REPORT}; sleep 600")
    result = bundle(deadline=1.5)
    assert set(result["files"]) == {"kernel.log", "journal.log", "nvidia-bug-report.log"}
    assert ["did not finish in time" in note for note in result["notes"]] == [False, True, True]


def test_a_long_log_keeps_its_head_and_tail(host, bundle):
    host.log(xid(48), *[xid(95)] * 5000, xid(79))
    host.install("nvidia-smi", "seq 100000")
    result = bundle(max_bytes=20_000)
    assert sum(map(len, result["files"].values())) <= 20_000
    log = result["files"]["kernel.log"]
    assert log.index(xid(48)) < log.index("bytes cut") < log.index(xid(79))
    assert result["files"]["nvidia-smi.txt"].endswith("\n99999\n100000\n")
    assert result["notes"][0].startswith("kernel.log: cut from")


def test_it_fails_only_without_any_kernel_log(host, bundle):
    host.ring.unlink()
    assert set(bundle()["files"]) == {"journal.log"}
    host.install("journalctl", "echo 'No journal files were found.' >&2")
    result = bundle()
    assert result["failed"]
    assert "No kernel log could be read" in result["msg"]


@pytest.mark.parametrize("arguments", [{"max_bytes": 10}, {"deadline": 0}])
def test_impossible_bounds_are_refused(bundle, arguments):
    assert "must be at least" in bundle(**arguments)["msg"]
