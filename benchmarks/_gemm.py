"""Our GEMM against PyTorch's on the same GPU, and the seconds that the quick suite takes on all of the host's GPUs.

It needs idle NVIDIA GPUs, and PyTorch in this environment.
"""

import os
import statistics
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ansible_collections.gpufleet.repair.plugins.module_utils.checks.gpu import inventory
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.gpu.gemm import LARGEST_SIZE, PRODUCTS_PER_ROUND
from ansible_collections.gpufleet.repair.plugins.module_utils.checks.run import run_tests

ROUNDS = 50


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as root:
        gpus, untested = inventory.select(Path(root), wanted=[], expected=0, deadline=60)
        whole = [gpu for gpu in gpus if not gpu.mig]
        if not whole:
            return _unmeasured(" ".join(["There is no idle, whole NVIDIA GPU.", *(why.detail for _, why in untested)]))
        if not find_spec("torch"):
            return _unmeasured("PyTorch is not installed in this environment.")
        started = time.monotonic()
        _passed(["execution", "memory"], root, [gpu.uuid for gpu in gpus])
        seconds = time.monotonic() - started
        (gemm,) = _passed(["gemm"], root, [whole[0].uuid])
    ours, baseline = gemm["metrics"]["gemm_TFLOPS"], _pytorch(whole[0].uuid)
    return {"quick_suite_s": seconds, "gemm_TFLOPS": ours, "pytorch_TFLOPS": baseline, "gemm_ratio": ours / baseline}


def _unmeasured(why: str) -> dict[str, Any]:
    return {"quick_suite_s": None, "gemm_ratio": None, "unmeasured": why}


def _passed(tests: list[str], root: str, uuids: list[str]) -> list[dict[str, Any]]:
    # PyTorch's wheels bring a cuBLAS, so that the host needs none and both sides use the same.
    bundled = (path for folder in sys.path for path in Path(folder).glob("nvidia/*/lib/libcublas.so.*"))
    options = {"root": root, "gpus": uuids, "expected_gpus": 0, "deadline": 600, "runs": 1, "memory_passes": 1}
    results = run_tests(tests, {**options, "gemm_rounds": ROUNDS, "cublas": next(map(str, bundled), None)})
    if misses := [f"{each['test']}: {each['detail']}" for each in results if each["verdict"] != "pass"]:
        raise RuntimeError(" ".join(misses))
    return results


def _pytorch(uuid: str) -> float:
    """The same shape, layout and timing, on normally distributed numbers."""
    os.environ["CUDA_VISIBLE_DEVICES"] = uuid
    import torch

    kind = torch.bfloat16 if torch.cuda.get_device_capability()[0] >= 8 else torch.float16
    a, b, product = (torch.randn(LARGEST_SIZE, LARGEST_SIZE, device="cuda", dtype=kind) for _ in range(3))
    start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    seconds = []
    for _ in range(ROUNDS):
        torch.mm(a, b.T, out=product)
        start.record()
        for _ in range(PRODUCTS_PER_ROUND):
            torch.mm(a, b.T, out=product)
        stop.record()
        stop.synchronize()
        seconds.append(start.elapsed_time(stop) / 1000 / PRODUCTS_PER_ROUND)
    return float(2 * LARGEST_SIZE**3 / statistics.median(seconds) / 1e12)
