"""All passive probes on one healthy host, against the matching checks of Meta's GCM.

Both run on the same stand-in host: 8 GPUs, 8 RDMA ports and 10,000 lines of kernel log, read from the start.
Ours is the very file that Ansible sends. GCM is installed under .cache/ on first use.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.repair.plugins.plugin_utils.core.faults.settings import DetectionPolicy
from ansible_collections.gpufleet.repair.plugins.plugin_utils.probing import probe_arguments
from benchmarks._cpu import adopt_orphans, cpu_seconds
from gpufleet.standin.host import StandinHost

PEER = Path(__file__).parents[1] / ".cache/gcm"
PEER_PACKAGES = ["gpucm==0.0.2", *(f"opentelemetry-{part}==1.34.1" for part in ("api", "sdk", "exporter-otlp"))]
ROUNDS, LOG_LINES, PORTS = 5, 10_000, 8

_GPU_CHECKS = (
    "gpu_num running_procs gpu_temperature gpu_retired_pages row_remap vbios_mismatch "
    "ecc_uncorrected_volatile_total ecc_corrected_volatile_total"
)
# GCM takes one process for each. Its link-flaps check needs sudo, and is left out in its favour.
PEER_CHECKS = {
    "check-nvidia-smi": [*(f"-c{check}" for check in _GPU_CHECKS.split()), "--gpu_temperature_threshold=85"],
    "check-syslogs xid": [],
    "check-syslogs io-errors": [],
    "check-ib check-ibstat": [],
    "check-storage disk-usage": ["--volume=.", "--usage-warning-threshold=100", "--usage-critical-threshold=100"],
}


def run() -> dict[str, Any]:
    adopt_orphans()
    peer = _install_peer()
    with tempfile.TemporaryDirectory() as folder:
        host = _host(Path(folder, "node-1"))
        ours, theirs = [[str(host.python), str(_module_file(host))]], []
        for check, options in PEER_CHECKS.items():
            theirs.append([peer, *check.split(), "bench", "app", "--sink=do_nothing", "--log-folder=logs", *options])
        environment = {"PATH": str(host.folder / "bin"), "PYTHONPATH": str(host.folder / "site"), "HOME": folder}
        rounds = [[_seconds(side, folder, environment) for side in (ours, theirs)] for _ in range(ROUNDS)]
    seconds, baseline = map(statistics.median, zip(*rounds, strict=True))
    return {"ours": seconds, "baseline": baseline, "ratio": baseline / seconds, "unit": "CPU s"}


def _install_peer() -> str:
    command = PEER / "bin/health_checks"
    if not command.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER], check=True)
        subprocess.run([PEER / "bin/pip", "install", "--quiet", *PEER_PACKAGES], check=True, stdout=sys.stderr)
    return str(command)


def _host(folder: Path) -> StandinHost:
    host = StandinHost.create(folder, ports=PORTS)
    lines = [f"IPv6: ADDRCONF(NETDEV_CHANGE): cali{number:08x}: link becomes ready" for number in range(LOG_LINES)]
    (host.root / "dev/kmsg").write_text("".join(f"6,{n},{n},-;{line}\n" for n, line in enumerate(lines)))
    (folder / "dmesg").write_text("".join(f"[{n / 1e6:12.6f}] {line}\n" for n, line in enumerate(lines)))
    (folder / "ibstat").write_text("State: Active\nPhysical state: LinkUp\nLink layer: InfiniBand\n" * PORTS)
    for tool in ("dmesg", "ibstat"):
        host.add_command(tool, f"cat '{folder / tool}'")
    for tool in ("awk", "cat", "df", "echo", "grep", "sort", "uniq", "xargs"):
        (folder / "bin" / tool).symlink_to(str(shutil.which(tool)))
    return host


def _module_file(host: StandinHost) -> Path:
    """Have Ansible run the module once, and keep what it sent."""
    arguments = json.dumps(probe_arguments(DetectionPolicy(host_root=str(host.root)), None))
    command = [str(Path(sys.executable).with_name("ansible")), "all", "-i", "node-1,", "-c", "local"]
    command += ["-e", json.dumps(host.variables), "-m", "gpufleet.repair.probe", "-a", arguments]
    keep = {"ANSIBLE_KEEP_REMOTE_FILES": "1", "ANSIBLE_REMOTE_TMP": str(host.folder / "sent")}
    done = subprocess.run(command, env=os.environ | keep, check=True, capture_output=True, stdin=subprocess.DEVNULL)
    probes = json.loads(done.stdout.partition(b"=>")[2])["facts"]["probes"]
    if any(probe["status"] != "ok" for probe in probes.values()):
        raise RuntimeError(f"A probe gave no answer: {probes}")
    return next(host.folder.glob("sent/*/AnsiballZ_probe.py"))


def _seconds(commands: list[list[str]], folder: str, environment: dict[str, str]) -> float:
    """Each must exit with 0, which for GCM means that the check ran and passed."""
    before = cpu_seconds()
    for command in commands:
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{' '.join(command)} failed: {done.stdout}{done.stderr}")
    with suppress(ChildProcessError):
        while True:
            os.wait()  # The probe leaves its children to whoever adopts them.
    return cpu_seconds() - before
