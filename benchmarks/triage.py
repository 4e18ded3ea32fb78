"""`gpufleet triage` on a 500 MB syslog, against `grep -cE` for the same markers."""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.repair.plugins.module_utils.probes.kernel_lines import SHAPES

LOG_BYTES = 500_000_000
STORM_LINES = 1_000_000
ROUNDS = 3
_ORDINARY = (
    'kernel: [{0}.{1:06}] audit: type=1400 audit({0}.{1}:12): apparmor="STATUS" operation="profile_load" pid={1}',
    "kernel: [{0}.{1:06}] IPv6: ADDRCONF(NETDEV_CHANGE): cali{1:x}: link becomes ready",
    "kernel: [{0}.{1:06}] mlx5_core 0000:5e:00.0 ens1np0: Link up",
    "kernel: [{0}.{1:06}] NVRM: GPU at PCI:0000:2e:00: GPU-{1:08x}-244c-af9c-4dab-b4817253edc6",
    "dhclient[{1}]: DHCPACK of 192.0.2.79 from 192.0.2.1 (xid=0x{0:x})",
    "systemd[1]: Started Session {0} of User root.",
)
_XID = "kernel: [{0}.{1:06}] NVRM: Xid (PCI:0000:2e:00): 95, pid={1}, Uncontained: FBHUB. RST: Yes, D-RST: No"


def run() -> dict[str, Any]:
    """One line in a thousand is an Xid. `storm` repeats the comparison on a log of nothing else."""
    return {**_compare(_block(xid_every=1000), LOG_BYTES, ROUNDS), "storm": _storm()}


def _storm() -> dict[str, Any]:
    block = _block(xid_every=1)
    return _compare(block, len(block) * STORM_LINES // block.count(b"\n"), rounds=1)


def _block(xid_every: int) -> bytes:
    dice = random.Random(0)
    shapes = (_XID if number % xid_every == 0 else dice.choice(_ORDINARY) for number in range(10_000))
    lines = (shape.format(dice.randrange(10**6), dice.randrange(10**6)) for shape in shapes)
    return "".join(f"Aug  6 03:28:15 gpu-17 {line}\n" for line in lines).encode()


def _compare(block: bytes, size: int, rounds: int) -> dict[str, Any]:
    markers = "|".join(re.sub(r"[][().]", r"\\\g<0>", shape.marker) for shape in SHAPES)
    with tempfile.NamedTemporaryFile() as log:
        log.writelines([block] * (size // len(block)))
        log.flush()
        ours = [str(Path(sys.executable).with_name("gpufleet")), "triage", log.name, "--json"]
        runs = [(_measure(ours), _measure(["grep", "-cE", markers, log.name])) for _ in range(rounds)]
    (seconds, megabytes, output), (baseline, _, count) = (min(side) for side in zip(*runs, strict=True))
    if json.loads(output)["events"][0]["count"] != int(count):
        raise RuntimeError("triage and grep disagree on the number of events")
    return {"ours": seconds, "baseline": baseline, "ratio": baseline / seconds, "unit": "s", "peak_mb": megabytes}


def _measure(command: list[str]) -> tuple[float, float, bytes]:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, _, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, output
