"""Every passive probe of one host, in one go."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ..preflight import state
from . import detectors, gpu, host, kernel_log, pci, rdma, storage, tenants
from . import peers as peer_probe
from .files import Facts
from .runner import Probe, run_probes


def survey(
    root: Path,
    pynvml: str,
    deadline: float,
    cursor: Facts | None = None,
    peers: Sequence[str] = (),
    checkpoint_dirs: Sequence[str] = (),
    daemons: Sequence[str] = (),
    waivers: Facts | None = None,
    write: bool = True,
) -> Facts:
    identity = host.identity(root)
    quick: dict[str, Probe] = {
        "kernel_log": partial(kernel_log.collect, root, cursor, deadline / 2),
        "pci": partial(pci.collect, root),
        "tenants": partial(tenants.collect, root, daemons),
        "rdma": partial(rdma.collect, root),
        "disks": partial(storage.disks, root),
        "nvme": partial(storage.nvme, root),
        "host": partial(host.collect, root),
        # Before `site`, since it removes the misses that are waived.
        **({"waivers": partial(state.waive, root, **waivers)} if waivers and write else {}),
        "site": partial(detectors.collect, root),
    }
    probes: dict[str, Probe] = {"gpu": partial(gpu.collect, root, pynvml), **quick}
    if peers:
        probes["peers"] = partial(peer_probe.collect, list(peers), identity["hostname"].lower(), deadline)
    for folder in checkpoint_dirs:
        probes[f"checkpoint:{folder}"] = partial(storage.checkpoint, root, folder, write)
    return {**identity, "probes": run_probes(probes, root, deadline, quick, cold=["gpu"])}
