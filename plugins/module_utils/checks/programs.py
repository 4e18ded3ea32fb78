"""Runs a site's own commands, and the test tools that it has installed."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import Callable, NamedTuple

from ..probes import nvidia
from ..probes.files import Facts
from ..probes.runner import run_probes
from .gpu.inventory import Gpu
from .gpu.suite import Options
from .outcome import ERROR, FAIL, PASS, NoPassError, NotRunError, Outcome, Result, result
from .process import ending, execute, find
from .tools import judge
from .tools.ib_write_bw import NOT_CONNECTED
from .tools.text import decode, last_line

TOOLS = ("dcgm", "nccl", "ib_write_bw", "nvbandwidth", "gpu_burn", "fio")
ON_GPUS = ("dcgm", "nccl", "nvbandwidth", "gpu_burn")
CONNECT_SECONDS = 60
NVBANDWIDTH_METRICS = {
    "host_to_device_memcpy_ce": "nvbandwidth_host_to_device_GBps",
    "device_to_host_memcpy_ce": "nvbandwidth_device_to_host_GBps",
    "device_to_device_memcpy_read_ce": "nvbandwidth_peer_GBps",
}

# Outcomes by device. The empty name is the whole host.
Findings = dict[str, Outcome]


def needed(test: str, options: Options) -> list[str]:
    """The programs that a test starts on this host."""
    if test not in TOOLS:
        return [str(options["commands"][test][0])]
    return [*options[test].get("launcher", [])[:1], options[test]["program"]]


def run(test: str, gpus: list[Gpu], options: Options, root: Path, until: float) -> list[Result]:
    def work() -> Facts:
        if test in ON_GPUS:
            os.environ.update(nvidia.environment(root, nvidia.CUDA, *nvidia.COMPILERS))
        try:
            if test in TOOLS:
                findings = _WRAPPERS[test](_Tool(test, options[test], gpus, root))
            else:
                findings = {"": _site_command([*map(str, options["commands"][test])])}
        except NoPassError as stop:
            findings = {"": stop.outcome}
        return {"results": [result(test, device, outcome) for device, outcome in findings.items()]}

    if (seconds := until - time.monotonic()) <= 0:
        return [result(test, "", Outcome(ERROR, "It did not run, because earlier tests took until the deadline."))]
    answer = run_probes({"test": work}, root, seconds)["test"]
    return answer.get("results") or [result(test, "", Outcome(ERROR, f"It did not finish: {answer['detail']}."))]


def _site_command(command: list[str]) -> Outcome:
    status, output = execute(command)
    said = last_line(decode(output))
    detail = f"{Path(command[0]).name} {ending(status)}" + (f": {said}" if said else ".")
    return Outcome({0: PASS, 1: FAIL}.get(status, ERROR), detail)


class _Tool(NamedTuple):
    name: str
    options: Options
    gpus: list[Gpu]
    root: Path

    def run(self, *arguments: object, folder: Path | None = None) -> Outcome:
        """Pass only if both the output and the exit status do."""
        program = find(self.options["program"])
        launcher = self.options.get("launcher", [])
        # DCGM objects to this variable, and a launcher would carry it to hosts where these UUIDs mean nothing.
        if self.name in ON_GPUS and self.name != "dcgm" and not launcher:
            os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in self.gpus)
        status, output = execute([*launcher, program, *map(str, arguments)], folder)
        outcome = judge(self.name, output)
        if status and outcome.verdict == PASS:
            return Outcome(ERROR, f"Its output looks complete, but {self.name} {ending(status)}.")
        return outcome


def _renamed(outcome: Outcome, **names: str) -> Outcome:
    """Keep only these figures, under their new names."""
    metrics = {new: outcome.metrics[old] for new, old in names.items() if outcome.metrics.get(old)}
    return Outcome(outcome.verdict, outcome.detail, metrics)


def _blame(outcome: Outcome, key: str, gpus: dict[int, Gpu]) -> Findings:
    """Name the GPUs that the tool numbered as faulty."""
    addresses = [gpus[number].pci if number in gpus else "" for number in outcome.metrics.get(key, [])]
    return dict.fromkeys(addresses or [""], _renamed(outcome))


def _dcgm(tool: _Tool) -> Findings:
    gpus = {gpu.number: gpu for gpu in tool.gpus}
    outcome = tool.run("diag", "-r", tool.options["level"], "-i", ",".join(map(str, gpus)), "-j")
    if "untested_gpus" in outcome.metrics:
        skipped = Outcome(ERROR, "DCGM skipped every hardware test on this GPU.", outcome.metrics)
        return _blame(skipped, "untested_gpus", gpus)
    return _blame(outcome, "failed_gpus", gpus)


def _nccl(tool: _Tool) -> Findings:
    # One size, because the average that the tool reports spans all of them.
    size, gpus = tool.options["size"], 1 if tool.options["launcher"] else len(tool.gpus)
    outcome = tool.run("-b", size, "-e", size, "-g", gpus, "-c", 1)
    metric = "cross_host_all_reduce_GBps" if tool.options["launcher"] else "all_reduce_GBps"
    return {"": _renamed(outcome, ranks="ranks", **{metric: "avg_busbw_GBps"})}


def _ib_write_bw(tool: _Tool) -> Findings:
    options = tool.options
    if not options["device"]:
        raise NotRunError("The option ib_write_bw.device, such as mlx5_0/1, is not set.")
    findings: Findings = {}
    for tcp_port, device in enumerate(options["device"], options["tcp_port"]):
        findings.update(_write_through(tool, device, tcp_port))
    return findings


def _write_through(tool: _Tool, device: str, tcp_port: int) -> Findings:
    options = tool.options
    adapter, _, port = device.partition("/")
    arguments = ["-d", adapter, "-i", port or 1, "-p", tcp_port, "-s", 8 * 2**20, "-D", options["seconds"]]
    arguments += ["-F", "--report_gbits"]
    arguments += [] if options["gid_index"] is None else ["-x", options["gid_index"]]
    arguments += [] if options["cuda_device"] is None else [f"--use_cuda={options['cuda_device']}"]
    arguments += ["--", options["server"]] if options["server"] else []
    until = time.monotonic() + CONNECT_SECONDS
    # The server, which another task starts, may not be listening yet.
    while (outcome := tool.run(*arguments)).detail.startswith(NOT_CONNECTED) and time.monotonic() < until:
        time.sleep(0.5)
    kept = _renamed(outcome, rdma_write_Gbps="bw_average_Gbps", completion_status="completion_status")
    return {f"{adapter}/{port or 1}": kept}


def _nvbandwidth(tool: _Tool) -> Findings:
    outcome = tool.run("-j", "-t", *NVBANDWIDTH_METRICS)
    metrics = {
        new: outcome.metrics[old]["min_GBps"] for old, new in NVBANDWIDTH_METRICS.items() if old in outcome.metrics
    }
    return {"": Outcome(outcome.verdict, outcome.detail, metrics)}


def _gpu_burn(tool: _Tool) -> Findings:
    # It looks for its compare.ptx in the working folder.
    folder = Path(find(tool.options["program"])).resolve().parent
    outcome = tool.run("-tc", "-m", "90%", tool.options["seconds"], folder=folder)
    return _blame(outcome, "faulty_gpus", dict(enumerate(tool.gpus)))


def _fio(tool: _Tool) -> Findings:
    """Only a file in a new folder of our own is ever written. Anything that exists already is only read."""
    name = tool.options["path"]
    if not name:
        raise NotRunError("The option fio.path, a folder, file or device, is not set.")
    path = tool.root / name.lstrip("/")
    if not path.exists():
        raise NotRunError(f"{name} does not exist.")
    common = ("--name=gpufleet", "--bs=1M", "--direct=1", "--output-format=json")
    if path.is_dir():
        with tempfile.TemporaryDirectory(prefix=".gpufleet-fio-", dir=path) as folder:
            writing = ("--filename=data", "--rw=write", f"--size={tool.options['size']}", "--verify=crc32c")
            outcome = tool.run(*common, *writing, "--end_fsync=1", folder=Path(folder))
    else:
        filename = str(path).replace(":", r"\:")  # To fio, a bare colon separates two names.
        reading = (f"--filename={filename}", "--rw=read", f"--runtime={tool.options['seconds']}", "--time_based")
        outcome = tool.run("--readonly", *common, *reading)
    return {name: outcome}


_WRAPPERS: dict[str, Callable[[_Tool], Findings]] = {
    "dcgm": _dcgm,
    "nccl": _nccl,
    "ib_write_bw": _ib_write_bw,
    "nvbandwidth": _nvbandwidth,
    "gpu_burn": _gpu_burn,
    "fio": _fio,
}
