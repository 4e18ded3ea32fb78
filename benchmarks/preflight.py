"""The installed pre-flight's passive part, from its start to its exit, against the 0.3 s that a prolog may take.

The host is a stand-in with 8 GPUs, 8 RDMA ports and 10,000 lines of kernel log, all of them new in every run.
Where this machine has idle GPUs and PyTorch, the quick suite and the GEMM are measured on them as well.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from gpufleet.standin.host import StandinHost

from . import _gemm

BUDGET_SECONDS = 0.3
ROUNDS, LOG_LINES = 15, 10_000


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        host = StandinHost.create(Path(folder, "node-1"), ports=8)
        line = "6,{0},{0},-;IPv6: ADDRCONF(NETDEV_CHANGE): cali{0:08x}: link becomes ready\n"
        (host.root / "dev/kmsg").write_text("".join(map(line.format, range(LOG_LINES))))
        program = _install(host)
        seconds = statistics.median(_seconds(program, host) for _ in range(ROUNDS))
    passive = {"ours": seconds, "baseline": BUDGET_SECONDS, "ratio": BUDGET_SECONDS / seconds, "unit": "s"}
    return passive | _gemm.run()


def _install(host: StandinHost) -> Path:
    program = host.folder / "preflight"
    command = [str(Path(sys.executable).with_name("ansible")), "all", "-i", "node-1,", "-c", "local"]
    command += ["-e", json.dumps(host.variables), "-m", "gpufleet.repair.preflight_program"]
    command += ["-a", json.dumps({"path": str(program), "python": str(host.python)})]
    subprocess.run(command, check=True, stdout=sys.stderr, stdin=subprocess.DEVNULL)
    return program


def _seconds(program: Path, host: StandinHost) -> float:
    (host.root / "run/gpufleet/kernel-log-cleared").unlink(missing_ok=True)
    started = time.perf_counter()
    subprocess.run([program], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started
